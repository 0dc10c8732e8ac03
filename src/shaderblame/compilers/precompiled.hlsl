// Precompiled after hlsl.h. Once it has loaded such a header, Clang declares its built-in types a second time.
namespace hlsl {

// These two are then ambiguous. Shaders reach them by names of the same length, which keep columns as they are.
template <typename T = float, int N = 4> using __vect = vector<T, N>;
#if __clang_major__ >= 22
template <typename T = float, int R = 4, int C = 4> using __matr = matrix<T, R, C>;
#endif

// A resource's class that is still incomplete then gets its members twice, or never.
typedef int __complete[
    sizeof(Buffer<float>) + sizeof(RWBuffer<float>) + sizeof(StructuredBuffer<float>) +
    sizeof(RWStructuredBuffer<float>) + sizeof(AppendStructuredBuffer<float>) +
    sizeof(ConsumeStructuredBuffer<float>)];
// Earlier versions would emit these classes' methods into every module.
#if __clang_major__ >= 23
typedef int __complete_too[sizeof(ByteAddressBuffer) + sizeof(RWByteAddressBuffer)];
#endif
}
