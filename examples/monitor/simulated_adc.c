/* The smallest driver: it makes up a load that comes and goes on the example panel.
 * To read another converter, copy this file and keep the three functions of adc.h. */
#include "adc.h"

#define MICROSTRAIN 0.5e-6f /* in V/V, for a quarter bridge with a gauge factor of 2 */
#define STEPS 40u           /* samples from one unloaded moment to the next */

/* The gauges under one load, which gives an ISF of 0.22. */
static const float pattern[] = {-13.7f, -19.7f, -158.2f, -247.7f, 109.5f, 46.0f};
static const float peaks[] = {1.0f, 2.0f, 0.5f, 1.5f, 3.0f, 1.0f, 0.8f, 4.0f};

static uint32_t samples, random_bits = 1u;

static float noise(void)
{
    random_bits = random_bits * 1664525u + 1013904223u;
    return (float)(random_bits >> 8) / 8388608.0f - 1.0f;
}

void adc_start(uint32_t tick_hz) { (void)tick_hz; }

void adc_poll(void) {}

void adc_read(float ratios[ADC_CHANNELS])
{
    const float phase = (float)(samples % STEPS) / STEPS;
    const float peak = peaks[samples / STEPS % (sizeof peaks / sizeof peaks[0])];
    const float load = 4.0f * phase * (1.0f - phase) * peak;
    samples++;
    for (uint32_t i = 0; i < ADC_CHANNELS; i++) {
        ratios[i] = (load * pattern[i % 6u] + noise()) * MICROSTRAIN;
    }
}
