/* A bridge converter, as the monitor needs it. A driver is one C file with these three functions.
 * It may use port_ticks() of port.h, pins.h, and the ADC_ macros of chain_config.h. */
#ifndef STRAINFORGE_ADC_H
#define STRAINFORGE_ADC_H

#include <stdint.h>

#include "chain_config.h"

#define ADC_ABSENT __builtin_nanf("") /* no new, sound conversion has come */
#define ADC_SATURATED __builtin_inff()

/* `tick_hz` is the rate of port_ticks(). Readings are ignored for a second after this. */
void adc_start(uint32_t tick_hz);

/* Called about every millisecond, but not while the model runs or a packet is sent. */
void adc_poll(void);

/* Called every 50 ms for each bridge's latest output, in volts for each volt of excitation.
 * Neither this nor adc_poll() may wait for a conversion. */
void adc_read(float ratios[ADC_CHANNELS]);

#endif
