/* The main loop, the same on every board. */
#include "port.h"
#include "session.h"

void firmware_main(const port_info_t *info)
{
    session_start(info);
    for (;;) {
        uint8_t bytes[64];
        const size_t count = port_read(bytes, sizeof bytes);
        session_receive(bytes, count);
        port_feed_watchdog();
        if (count == 0u) {
            port_wait();
        }
    }
}
