/* The layout of every Cortex-M image. The build puts FLASH_ORIGIN and RAM_ORIGIN, from the board's
 * manifest, and the computed STACK_BYTES and FAULT_STACK_BYTES in front of this text. It also
 * checks the fit, so that a refusal can give the numbers. */
ENTRY(reset_handler)

SECTIONS
{
    . = FLASH_ORIGIN;
    .text : {
        KEEP(*(.boot_stage))
        link_vectors = .;
        LONG(link_stack_top)
        KEEP(*(.vectors))
        *(.text .text.*)
        *(.rodata .rodata.*)
        . = ALIGN(8);
    }
    link_data_image = .;

    /* The stack comes first: an overflow runs off the start of RAM and faults, where it would
     * otherwise corrupt variables. */
    . = RAM_ORIGIN;
    .stack (NOLOAD) : {
        link_stack_bottom = .;
        link_fault_stack_top = . + FAULT_STACK_BYTES;
        . += STACK_BYTES;
        link_stack_top = .;
    }
    .noinit (NOLOAD) : ALIGN(8) { *(.noinit) }
    .bss (NOLOAD) : ALIGN(8) {
        link_bss_start = .;
        *(.bss .bss.* COMMON)
        . = ALIGN(8);
        link_bss_end = .;
    }
    .data : AT(link_data_image) ALIGN(8) {
        link_data_start = .;
        *(.data .data.*)
        . = ALIGN(8);
        link_data_end = .;
    }

    /DISCARD/ : { *(.ARM.exidx*) *(.ARM.extab*) *(.eh_frame*) *(.note*) }
}
