StructuredBuffer<float> In, Gain; RWStructuredBuffer<float> Out;
[numthreads(8, 1, 1)]
void main(uint row : SV_DispatchThreadID) {
  float mean = 0, squares = 0;
  for (uint k = 0; k < 5; k++) { float x = In[row * 5 + k]; mean += x; squares += x * x; }
  mean /= 5.0f;
  float scale = rsqrt(max(squares / 5.0f - mean * mean, 0.0f) + 0.001f);
  for (uint j = 0; j < 5; j++) Out[row * 5 + j] = (In[row * 5 + j] - mean) * scale * Gain[j];
}
