/* A stand-in model that makes compilers use what is hard to count and to bound: IT blocks, jump
 * tables, soft-float and division helpers, a call through a pointer, and large, aligned frames. */
#include <stdint.h>

#ifndef SCRATCH
#define SCRATCH 24
#endif

__attribute__((noinline)) static float aligned_sum(const float *in)
{
    volatile float copy[6] __attribute__((aligned(32)));
    float sum = 0.0f;
    for (int i = 0; i < 6; i++) copy[i] = in[i];
    for (int i = 0; i < 6; i++) sum += copy[i] > 0.5f ? copy[i] : -copy[i];
    return sum;
}

__attribute__((noinline)) static float ratio(const float *in)
{
    volatile float scratch[SCRATCH];
    scratch[0] = scratch[(int)(in[3] * (float)SCRATCH)] = in[0];
    return (float)((double)scratch[0] / (1.0 + (double)in[1]));
}

static float (*const volatile terms[])(const float *) = {aligned_sum, ratio};

void isf_predict_unchecked(const float *in, float *out)
{
    uint32_t mixed = (uint32_t)(in[2] * 1000.0f);
    for (int i = 0; i < 20; i++) {
        switch (mixed % 7u) {
        case 0: mixed += 11u; break;
        case 1: mixed ^= 0x55u; break;
        case 2: mixed *= 3u; break;
        case 3: mixed = mixed / 5u + 4u; break;
        case 4: mixed = mixed > 900u ? mixed - 77u : mixed + 2u; break;
        default: mixed++;
        }
    }
    out[0] = terms[0](in);
    out[1] = terms[1](in);
    out[2] = (float)(mixed & 1023u);
}

uint32_t isf_predict(const float *in, float *out)
{
    isf_predict_unchecked(in, out);
    return in[0] > 0.5f ? 2u : 0u;
}
