/* What the files of the Linux port share. */
#ifndef STRAINFORGE_LINUX_H
#define STRAINFORGE_LINUX_H

#include <stdbool.h>

/* Under an emulator, this machine's own pins are left alone. */
extern bool linux_emulated;

/* Says "Cannot `what` `name`" with errno's text, and exits. */
void linux_fail(const char *what, const char *name);

#endif
