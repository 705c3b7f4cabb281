/* SG1 jumps about in a way that a test can work out, from SG2's count of the samples. */
#include "adc.h"

#define MICROSTRAIN 0.5e-6f /* in V/V, for a quarter bridge with a gauge factor of 2 */

static uint32_t samples;

void adc_start(uint32_t tick_hz) { (void)tick_hz; }

void adc_poll(void) {}

void adc_read(float ratios[ADC_CHANNELS])
{
    ratios[0] = (float)(samples * samples * 37u % 1009u % 65u) * MICROSTRAIN;
    ratios[1] = (20.0f + (float)samples / 1000.0f) * MICROSTRAIN;
    samples++;
}
