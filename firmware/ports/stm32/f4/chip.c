/* STM32F4: clock tree and pins, for a 2.7 to 3.6 V supply. */
#include "stm32.h"

#define RCC_PLLCFGR REGISTER(RCC_BASE + 0x04u)
#define RCC_APB1ENR REGISTER(RCC_BASE + 0x40u)
#define PLLCFGR_RESERVED 0xF0000000u /* PLLR on some parts: keeps its reset value */
#define PLLCFGR_FROM_HSE BIT(22)
#define APB1ENR_USART2 BIT(17)
#define APB1ENR_PWR BIT(28)

#define PWR_CR REGISTER(0x40007000u)
#define PWR_CSR REGISTER(0x40007004u)
#define PWR_VOS_SCALE_1 (3u << 14)
#define PWR_OVERDRIVE BIT(16)        /* ODEN in CR, ODRDY in CSR */
#define PWR_OVERDRIVE_SWITCH BIT(17) /* ODSWEN in CR, ODSWRDY in CSR */

#define FLASH_ACR REGISTER(0x40023C00u)
#define ACR_LATENCY 0xFu
#define ACR_PREFETCH_AND_CACHES (BIT(8) | BIT(9) | BIT(10))

#define GPIOA_MODER REGISTER(0x40020000u)
#define GPIOA_PUPDR REGISTER(0x4002000Cu)
#define GPIOA_AFRL REGISTER(0x40020020u)
#define TX_PIN 2u
#define RX_PIN 3u
#define MODE_ALTERNATE 2u
#define AF_USART2 7u

#define HSI_HZ (16u * MHZ)

#if BOARD_CLOCK_HZ % MHZ || BOARD_CLOCK_HZ < 48 * MHZ || BOARD_CLOCK_HZ > 180 * MHZ
#error "build.f_cpu must be a whole number of MHz from 48 to 180 on an STM32F4"
#endif
#if BOARD_CRYSTAL_HZ % MHZ || BOARD_CRYSTAL_HZ > 50 * MHZ
#error "strainforge.crystal_hz must be a whole number of MHz up to 50 on an STM32F4"
#endif

/* The PLL's input is divided to 1 MHz, and its VCO must run at 192 to 432 MHz. */
#define PLL_P (BOARD_CLOCK_HZ > 108u * MHZ ? 2u : 4u)
#define PLL_N (BOARD_CLOCK_HZ / MHZ * PLL_P)
#define PLL_Q 9u /* keeps the unused USB clock at or under 48 MHz */
#define PLL_FACTORS (PLL_N << 6 | (PLL_P / 2u - 1u) << 16 | PLL_Q << 24)

/* An F401 ends at 84 MHz, with APB1 at half of that. Faster parts need both buses halved again. */
#define FAST (BOARD_CLOCK_HZ > 84u * MHZ)
#define APB1_DIVISOR (FAST ? 4u : 2u)
#define BUS_DIVIDERS (FAST ? 5u << 10 | 4u << 13 : 4u << 10)
#define WAIT_STATES ((BOARD_CLOCK_HZ - 1u) / (30u * MHZ))

static bool start_overdrive(void)
{
    PWR_CR |= PWR_OVERDRIVE;
    if (!wait_until_set(&PWR_CSR, PWR_OVERDRIVE)) {
        return false;
    }
    PWR_CR |= PWR_OVERDRIVE_SWITCH;
    return wait_until_set(&PWR_CSR, PWR_OVERDRIVE_SWITCH);
}

static bool slow_the_flash(void)
{
    FLASH_ACR = ACR_PREFETCH_AND_CACHES | WAIT_STATES;
    return wait_for(&FLASH_ACR, ACR_LATENCY, WAIT_STATES);
}

/* The PLL from the crystal, else the PLL from HSI, else HSI alone. */
uint32_t chip_start_clock(void)
{
    const uint32_t source =
        stm32_start_crystal() ? PLLCFGR_FROM_HSE | BOARD_CRYSTAL_HZ / MHZ : HSI_HZ / MHZ;

    stm32_enable(&RCC_APB1ENR, APB1ENR_PWR);
    PWR_CR |= FAST ? PWR_VOS_SCALE_1 : 0u;
    RCC_PLLCFGR = (RCC_PLLCFGR & PLLCFGR_RESERVED) | PLL_FACTORS | source;
    if (stm32_start_pll() && (BOARD_CLOCK_HZ <= 168u * MHZ || start_overdrive()) &&
        slow_the_flash() && stm32_switch_to_pll(BUS_DIVIDERS)) {
        return BOARD_CLOCK_HZ;
    }
    return HSI_HZ;
}

void chip_start_uart(uint32_t clock_hz)
{
    stm32_enable(&RCC_AHB1ENR, AHB1ENR_GPIOA);
    stm32_enable(&RCC_APB1ENR, APB1ENR_USART2);
    GPIOA_AFRL |= AF_USART2 << 4u * TX_PIN | AF_USART2 << 4u * RX_PIN;
    GPIOA_PUPDR |= PULL_UP << 2u * RX_PIN;
    GPIOA_MODER |= MODE_ALTERNATE << 2u * TX_PIN | MODE_ALTERNATE << 2u * RX_PIN;
    stm32_start_usart(clock_hz == HSI_HZ ? HSI_HZ : clock_hz / APB1_DIVISOR);
}
