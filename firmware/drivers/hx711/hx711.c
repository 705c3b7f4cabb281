/* Avia Semiconductor's HX711, one for each bridge. Times are those of its data sheet.
 *
 * Each chip converts by its own oscillator, and replaces its result when the next is ready, even
 * in mid-read. So each has its own clock pin, and is read just after its data pin falls. */
#include "adc.h"
#include "pins.h"
#include "port.h"

#define DATA_BITS 24u
#define GAIN_PULSES (ADC_GAIN == 128 ? 1u : ADC_GAIN == 32 ? 2u : 3u) /* choose the next gain */
#define TOP_CODE 0x7FFFFF /* half the excitation, over the gain */
#define BOTTOM_CODE (-0x800000)
#define RATIO_PER_CODE (1.0f / 16777216.0f / (float)ADC_GAIN)

#define PHASE_US 1u        /* the clock's high and low times: at least 0.2 us */
#define LONGEST_HIGH_US 50u /* and at 60 us the chip powers down */
#define POWER_DOWN_US 100u
#define FRESH_US (800000u / ADC_RATE) /* a conversion period, less 20% for a fast oscillator */
#define EXPIRED_US (ADC_RATE == 80 ? 60000u : 250000u)
#define SETTLING 5u /* conversions: four to settle, after the one that sets the gain */

typedef struct {
    uint32_t busy_at; /* when the chip was last known to have no result waiting */
    uint32_t read_at;
    int32_t code;
    uint8_t to_discard;
    bool valid;
    bool powered_down;
} chip_t;

static const uint8_t data_pins[ADC_CHANNELS] = ADC_DATA_PINS;
static const uint8_t clock_pins[ADC_CHANNELS] = ADC_CLOCK_PINS;
static chip_t chips[ADC_CHANNELS];
static uint32_t ticks_per_us;

static bool has_passed(uint32_t since, uint32_t microseconds)
{
    return port_ticks() - since > microseconds * ticks_per_us;
}

static void wait_one_phase(void)
{
    const uint32_t start = port_ticks();
    while (!has_passed(start, PHASE_US)) {
    }
}

/* False if an interrupt or another process held the clock high for too long. */
static bool pulse(uint32_t clock_pin)
{
    const uint32_t start = port_ticks();
    pin_write(clock_pin, true);
    wait_one_phase();
    pin_write(clock_pin, false);
    const bool in_time = !has_passed(start, LONGEST_HIGH_US);
    wait_one_phase();
    return in_time;
}

/* A chip ends by raising its data pin. A line that is shorted low does not, and is no zero. */
static bool shift_in(uint32_t channel, int32_t *code)
{
    uint32_t bits = 0;
    for (uint32_t i = 0; i < DATA_BITS + GAIN_PULSES; i++) {
        if (!pulse(clock_pins[channel])) {
            return false;
        }
        if (i < DATA_BITS) {
            bits = bits << 1 | pin_read(data_pins[channel]);
        }
    }
    *code = (int32_t)(bits ^ 0x800000u) + BOTTOM_CODE;
    return pin_read(data_pins[channel]);
}

/* The only way to a known state: the chip resets when its clock falls again. */
static void power_down(uint32_t channel)
{
    pin_write(clock_pins[channel], true);
    chips[channel].powered_down = true;
    chips[channel].to_discard = SETTLING;
    chips[channel].busy_at = port_ticks();
}

static void take_result(uint32_t channel)
{
    chip_t *chip = &chips[channel];
    int32_t code;
    if (!shift_in(channel, &code)) {
        power_down(channel);
        return;
    }
    if (has_passed(chip->busy_at, FRESH_US)) {
        /* The next result may have come in mid-read, and spoiled the choice of gain as well. */
        chip->to_discard = chip->to_discard > 1u ? chip->to_discard : 1u;
    } else if (chip->to_discard > 0u) {
        chip->to_discard--;
    } else {
        chip->code = code;
        chip->read_at = port_ticks();
        chip->valid = true;
    }
}

void adc_start(uint32_t tick_hz)
{
    ticks_per_us = (tick_hz + 999999u) / 1000000u;
    for (uint32_t channel = 0; channel < ADC_CHANNELS; channel++) {
        pin_make_input(data_pins[channel]);
        pin_make_output(clock_pins[channel], false);
        power_down(channel);
    }
}

void adc_poll(void)
{
    for (uint32_t channel = 0; channel < ADC_CHANNELS; channel++) {
        chip_t *chip = &chips[channel];
        const uint32_t now = port_ticks();
        if (chip->powered_down) {
            if (!has_passed(chip->busy_at, POWER_DOWN_US)) {
                continue;
            }
            pin_write(clock_pins[channel], false);
            chip->powered_down = false;
        } else if (!pin_read(data_pins[channel])) {
            take_result(channel);
        }
        chip->busy_at = chip->powered_down ? chip->busy_at : now;
    }
}

void adc_read(float ratios[ADC_CHANNELS])
{
    for (uint32_t channel = 0; channel < ADC_CHANNELS; channel++) {
        chip_t *chip = &chips[channel];
        if (chip->valid && has_passed(chip->read_at, EXPIRED_US)) {
            chip->valid = false;
            chip->to_discard = SETTLING; /* it may come back from a loss of power */
        }
        if (!chip->valid) {
            ratios[channel] = ADC_ABSENT;
        } else if (chip->code == TOP_CODE || chip->code == BOTTOM_CODE) {
            ratios[channel] = ADC_SATURATED;
        } else {
            ratios[channel] = (float)chip->code * RATIO_PER_CODE;
        }
    }
}
