StructuredBuffer<int> In; RWStructuredBuffer<int2> Odd;
[numthreads(32, 1, 1)]
void main(uint i : SV_DispatchThreadID) {
  int x = In[i];
  if ((x & 1) != 0) Odd[Odd.IncrementCounter()] = int2(x >> 1, i);
}
