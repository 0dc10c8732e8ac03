#pragma once
// INPUT(Name, t1, IN) declares a buffer, and LoadName(offset), for the element that IN_TYPE, IN_BITS and
// IN_STORAGE describe. OUTPUT(Name, u2, OUT) declares a buffer and StoreName(offset, value).

#define JOIN_NOW(a, b) a##b
#define JOIN(a, b) JOIN_NOW(a, b)
#define INPUT(name, slot, E) JOIN(INPUT_, E##_STORAGE)(name, slot, E##_TYPE, E##_BITS)
#define OUTPUT(name, slot, E) JOIN(OUTPUT_, E##_STORAGE)(name, slot, E##_TYPE, E##_BITS)

#define INPUT_native(name, slot, T, bits) \
    StructuredBuffer<T> name : register(slot); \
    static T Load##name(uint offset) { return name[offset]; }
#define OUTPUT_native(name, slot, T, bits) \
    RWStructuredBuffer<T> name : register(slot); \
    static void Store##name(uint offset, T value) { name[offset] = value; }

#define INPUT_emulated INPUT_native
#define OUTPUT_emulated OUTPUT_native

// Devices differ on an integer that does not fit a typed view, so it is wrapped first.
#define WRAP_float(value, bits) value
#define WRAP_uint(value, bits) value << (32 - bits) >> (32 - bits)
#define WRAP_int(value, bits) (int)((uint)value << (32 - bits)) >> (32 - bits)
#define INPUT_typed32(name, slot, T, bits) \
    Buffer<T> name : register(slot); \
    static T Load##name(uint offset) { return name[offset]; }
#define OUTPUT_typed32(name, slot, T, bits) \
    RWBuffer<T> name : register(slot); \
    static void Store##name(uint offset, T value) { name[offset] = JOIN(WRAP_, T)(value, bits); }

// Neighbours share a word, so a store is atomic.
#define INPUT_packed32(name, slot, T, bits) \
    StructuredBuffer<uint> name : register(slot); \
    static T Load##name(uint offset) { \
        return (T)(name[offset * bits / 32] << (32 - bits - offset * bits % 32)) >> (32 - bits); \
    }
#define OUTPUT_packed32(name, slot, T, bits) \
    RWStructuredBuffer<uint> name : register(slot); \
    static void Store##name(uint offset, T value) { \
        uint shift = offset * bits % 32, mask = ((1u << bits) - 1) << shift; \
        InterlockedAnd(name[offset * bits / 32], ~mask); \
        InterlockedOr(name[offset * bits / 32], ((uint)value << shift) & mask); \
    }

#define INPUT_raw(name, slot, T, bits) \
    ByteAddressBuffer name : register(slot); \
    static T Load##name(uint offset) { return name.Load<T>(offset * (bits / 8)); }
#define OUTPUT_raw(name, slot, T, bits) \
    RWByteAddressBuffer name : register(slot); \
    static void Store##name(uint offset, T value) { name.Store<T>(offset * (bits / 8), value); }
