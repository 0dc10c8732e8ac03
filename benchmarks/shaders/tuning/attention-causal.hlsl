StructuredBuffer<float4> Q, K, V; RWStructuredBuffer<float4> Out;
[numthreads(8, 1, 1)]
void main(uint q : SV_GroupIndex) {
  float top = -3.402823466e38f, sum = 0;
  float4 acc = 0;
  for (uint k = 0; k <= q; k++) {
    float score = dot(Q[q], K[k]) * 0.5f, next = max(top, score);
    float keep = exp(top - next), weight = exp(score - next);
    sum = sum * keep + weight;
    acc = acc * keep + V[k] * weight;
    top = next;
  }
  Out[q] = acc / sum;
}
