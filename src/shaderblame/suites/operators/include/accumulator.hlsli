#pragma once
// Arithmetic on ACCUM_TYPE, whether native or emulated.

typedef ACCUM_TYPE Accum;

#if ACCUM_IS_EMULATED
#include "emulated.hlsli"
#define ZERO uint2(0, 0)
#define ONE uint2(1, 0)
static Accum Add(Accum a, Accum b) { return Add64(a, b); }
static Accum Negate(Accum a) { return Negate64(a); }
static Accum Multiply(Accum a, Accum b) { return Multiply64(a, b); }
#else
#define ZERO ((Accum)0)
#define ONE ((Accum)1)
static Accum Add(Accum a, Accum b) { return a + b; }
static Accum Negate(Accum a) { return ZERO - a; }
static Accum Multiply(Accum a, Accum b) { return a * b; }
#endif

#if IN_IS_EMULATED && IN_IS_SIGNED
static bool Less(IN_TYPE a, IN_TYPE b) { return Less64(a, b, true); }
#elif IN_IS_EMULATED
static bool Less(IN_TYPE a, IN_TYPE b) { return Less64(a, b, false); }
#else
static bool Less(IN_TYPE a, IN_TYPE b) { return a < b; }
#endif
