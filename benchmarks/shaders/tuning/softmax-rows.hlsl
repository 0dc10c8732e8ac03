StructuredBuffer<float> In; RWStructuredBuffer<float> Out;
[numthreads(8, 1, 1)]
void main(uint row : SV_DispatchThreadID) {
  float top = asfloat(0xFF800000u), sum = 0;
  for (uint k = 0; k < 6; k++) top = max(top, In[row * 6 + k]);
  for (uint j = 0; j < 6; j++) sum += exp(In[row * 6 + j] - top);
  for (uint n = 0; n < 6; n++) Out[row * 6 + n] = exp(In[row * 6 + n] - top) / sum;
}
