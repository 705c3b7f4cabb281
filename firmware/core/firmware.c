/* The main loop, the same on every board. */
#include "port.h"
#include "session.h"

#ifdef WITH_CHAIN
#include "monitor.h"
#include "remote.h"
#endif

void firmware_main(const port_info_t *info)
{
    session_start(info);
#ifdef WITH_CHAIN
    monitor_start(info);
#endif
    for (;;) {
        uint8_t bytes[64];
        const size_t count = port_read(bytes, sizeof bytes);
        session_receive(bytes, count);
#ifdef WITH_CHAIN
        remote_poll();
#endif
        port_feed_watchdog();
        if (count == 0u) {
            port_wait();
        }
    }
}
