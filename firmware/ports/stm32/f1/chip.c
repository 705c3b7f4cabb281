/* STM32F103: clock tree and pins. */
#include "stm32.h"

#define CFGR_APB1_HALVED (4u << 8) /* APB1 ends at 36 MHz */
#define CFGR_PLL_FROM_HSE BIT(16)
#define CFGR_PLL_TIMES(factor) (((factor)-2u) << 18)
#define APB2ENR_USART1 BIT(14)

#define FLASH_ACR REGISTER(0x40022000u)
#define ACR_PREFETCH BIT(4)

#define GPIOA_CRH REGISTER(0x40010804u)
#define GPIOA_BSRR REGISTER(0x40010810u)
#define CRH_PIN(pin, mode) ((mode) << 4u * ((pin)-8u))
#define TX_PIN 9u
#define RX_PIN 10u
#define MODE_ALTERNATE_OUTPUT 0xAu

#define HSI_HZ (8u * MHZ)
#define PLL_HSI_HZ (HSI_HZ / 2u) /* HSI is halved on its way to the PLL */
#define PLL_MAX_FACTOR 16u
#define PLL_INPUT_HZ (BOARD_CRYSTAL_HZ ? BOARD_CRYSTAL_HZ : PLL_HSI_HZ)

#if BOARD_CLOCK_HZ > 72 * MHZ || BOARD_CLOCK_HZ < 16 * MHZ || BOARD_CLOCK_HZ % PLL_INPUT_HZ || \
    BOARD_CLOCK_HZ / PLL_INPUT_HZ < 2 || BOARD_CLOCK_HZ / PLL_INPUT_HZ > PLL_MAX_FACTOR
#error "build.f_cpu must be 16 to 72 MHz, and 2 to 16 times the crystal (or 4 MHz), on an STM32F1"
#endif

/* The PLL from the crystal, else the PLL from HSI (64 MHz at most), else HSI alone. */
uint32_t chip_start_clock(void)
{
    const bool crystal = stm32_start_crystal();
    const uint32_t input_hz = crystal ? PLL_INPUT_HZ : PLL_HSI_HZ;
    const uint32_t wanted = BOARD_CLOCK_HZ / input_hz;
    const uint32_t factor = wanted < PLL_MAX_FACTOR ? wanted : PLL_MAX_FACTOR;
    const uint32_t clock_hz = input_hz * factor;

    RCC_CFGR = CFGR_PLL_TIMES(factor) | (crystal ? CFGR_PLL_FROM_HSE : 0u);
    if (!stm32_start_pll()) {
        return HSI_HZ;
    }
    FLASH_ACR = ACR_PREFETCH | (clock_hz - 1u) / (24u * MHZ);
    return stm32_switch_to_pll(CFGR_APB1_HALVED) ? clock_hz : HSI_HZ;
}

void chip_start_uart(uint32_t clock_hz)
{
    stm32_enable(&RCC_APB2ENR, APB2ENR_GPIOA | APB2ENR_USART1);
    GPIOA_BSRR = BIT(RX_PIN); /* chooses the pull-up */
    GPIOA_CRH = (GPIOA_CRH & ~(CRH_PIN(TX_PIN, 0xFu) | CRH_PIN(RX_PIN, 0xFu))) |
                CRH_PIN(TX_PIN, MODE_ALTERNATE_OUTPUT) | CRH_PIN(RX_PIN, MODE_PULLED_INPUT);
    stm32_start_usart(clock_hz);
}
