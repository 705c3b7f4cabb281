/* The four functions that a C compiler may call even when there is no C library.
 * They are kept small, and are weak so that a program may bring its own. */
#include <stddef.h>
#include <stdint.h>

#define WEAK __attribute__((weak))

typedef uint32_t __attribute__((may_alias)) word_t;

WEAK void *memcpy(void *to, const void *from, size_t count)
{
    size_t words = ((size_t)to | (size_t)from) % 4 ? 0 : count / 4;
    for (size_t i = 0; i < words; i++) ((word_t *)to)[i] = ((const word_t *)from)[i];
    for (size_t i = 4 * words; i < count; i++) ((char *)to)[i] = ((const char *)from)[i];
    return to;
}

WEAK void *memmove(void *to, const void *from, size_t count)
{
    if ((size_t)to <= (size_t)from) return memcpy(to, from, count);
    while (count--) ((char *)to)[count] = ((const char *)from)[count];
    return to;
}

WEAK void *memset(void *to, int value, size_t count)
{
    size_t words = (size_t)to % 4 ? 0 : count / 4;
    for (size_t i = 0; i < words; i++) ((word_t *)to)[i] = (uint8_t)value * 0x01010101u;
    for (size_t i = 4 * words; i < count; i++) ((char *)to)[i] = (char)value;
    return to;
}

WEAK int memcmp(const void *a, const void *b, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        int difference = ((const unsigned char *)a)[i] - ((const unsigned char *)b)[i];
        if (difference) return difference;
    }
    return 0;
}

#ifdef __ARM_EABI__
/* clang calls them by their names in the Arm run-time ABI, each in three alignments. */
#define EABI(name, call, ...)                          \
    WEAK void __aeabi_##name(__VA_ARGS__) { call; }    \
    WEAK void __aeabi_##name##4(__VA_ARGS__) { call; } \
    WEAK void __aeabi_##name##8(__VA_ARGS__) { call; }

EABI(memcpy, memcpy(to, from, count), void *to, const void *from, size_t count)
EABI(memmove, memmove(to, from, count), void *to, const void *from, size_t count)
EABI(memset, memset(to, value, count), void *to, size_t count, int value)
EABI(memclr, memset(to, 0, count), void *to, size_t count)
#endif
