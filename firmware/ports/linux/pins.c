/* A Raspberry Pi's header pins, through version 2 of the GPIO character device (Linux 5.10). */
#define _DEFAULT_SOURCE

#include "pins.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/gpio.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "linux.h"

#define HEADER_PINS 28u
#define MOST_CHIPS 16

static int lines[HEADER_PINS];

/* ioctl(), whose code is an int in musl and an unsigned long in glibc. */
static bool ask(int file, unsigned long code, void *argument)
{
    return syscall(SYS_ioctl, file, code, argument) == 0;
}

/* The chip's number differs between models and kernels, but its label starts the same. */
static int open_header_chip(void)
{
    int cause = ENODEV;
    for (int number = 0; number < MOST_CHIPS; number++) {
        char name[32];
        struct gpiochip_info info;
        snprintf(name, sizeof name, "/dev/gpiochip%d", number);
        const int chip = open(name, O_RDWR);
        if (chip < 0) {
            cause = errno == ENOENT ? cause : errno;
        } else if (ask(chip, GPIO_GET_CHIPINFO_IOCTL, &info) &&
                   strncmp(info.label, "pinctrl-", strlen("pinctrl-")) == 0) {
            return chip;
        } else {
            close(chip);
        }
    }
    errno = cause;
    linux_fail("open the header's", "/dev/gpiochip");
    return -1;
}

static void take(uint32_t pin, struct gpio_v2_line_config config)
{
    struct gpio_v2_line_request request = {
        .offsets = {pin}, .consumer = "strainforge", .config = config, .num_lines = 1};
    if (linux_emulated) {
        return;
    }
    const int chip = open_header_chip();
    if (!ask(chip, GPIO_V2_GET_LINE_IOCTL, &request)) {
        char name[16];
        snprintf(name, sizeof name, "GPIO%u", (unsigned)pin);
        linux_fail("take the pin", name);
    }
    lines[pin] = request.fd;
    close(chip);
}

void pin_make_input(uint32_t pin)
{
    const uint64_t flags = GPIO_V2_LINE_FLAG_INPUT | GPIO_V2_LINE_FLAG_BIAS_PULL_UP;
    take(pin, (struct gpio_v2_line_config){.flags = flags});
}

void pin_make_output(uint32_t pin, bool high)
{
    struct gpio_v2_line_config config = {.flags = GPIO_V2_LINE_FLAG_OUTPUT, .num_attrs = 1};
    config.attrs[0].attr.id = GPIO_V2_LINE_ATTR_ID_OUTPUT_VALUES;
    config.attrs[0].attr.values = high;
    config.attrs[0].mask = 1;
    take(pin, config);
}

bool pin_read(uint32_t pin)
{
    struct gpio_v2_line_values values = {.bits = 1, .mask = 1};
    if (!linux_emulated && !ask(lines[pin], GPIO_V2_LINE_GET_VALUES_IOCTL, &values)) {
        linux_fail("read", "a pin");
    }
    return values.bits & 1u;
}

void pin_write(uint32_t pin, bool high)
{
    struct gpio_v2_line_values values = {.bits = high, .mask = 1};
    if (!linux_emulated && !ask(lines[pin], GPIO_V2_LINE_SET_VALUES_IOCTL, &values)) {
        linux_fail("set", "a pin");
    }
}
