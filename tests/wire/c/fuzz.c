/* libFuzzer's entry to the frame parser and the session behind it. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "frame.h"
#include "mock_port.h"
#include "protocol.h"

/* Buffers of the exact size are on the heap, where ASan sees one byte too many. */
static void send_packet(const void *packet, size_t size)
{
    uint8_t *frame = malloc(FRAME_SIZE(size));
    session_receive(frame, frame_encode(frame, packet, size));
    free(frame);
}

/* Counts the packets in `bytes`, and leaves the last in `last`. */
static size_t read_packets(const uint8_t *bytes, size_t size, void *last, size_t capacity,
                           size_t *damaged)
{
    frame_reader_t reader = {.capacity = capacity + FRAME_CRC_SIZE};
    size_t packets = 0;
    reader.buffer = malloc(reader.capacity);
    for (size_t i = 0; i < size; i++) {
        const frame_event_t event = frame_read(&reader, bytes[i]);
        *damaged += event == FRAME_DAMAGED;
        if (event == FRAME_PACKET) {
            memcpy(last, reader.buffer, reader.packet_size);
            packets++;
        }
    }
    free(reader.buffer);
    return packets;
}

static void any_packet_survives_the_trip(const uint8_t *data, size_t size)
{
    uint8_t *frame = malloc(FRAME_SIZE(size)), *back = malloc(size);
    size_t damaged = 0;
    assert(read_packets(frame, frame_encode(frame, data, size), back, size, &damaged) == 1);
    assert(damaged == 0 && memcmp(back, data, size) == 0);
    free(frame);
    free(back);
}

/* A fuzzer will not guess a CRC. So the input is pieces, each led by a byte that gives its
 * length and says whether to send it raw or as a sound frame. */
static void send_pieces(const uint8_t *data, size_t size)
{
    while (size > 0) {
        const size_t wanted = data[0] >> 1, length = wanted < size ? wanted : size - 1;
        if (data[0] & 1u) {
            send_packet(data + 1, length);
        } else {
            session_receive(data + 1, length);
        }
        data += 1 + length;
        size -= 1 + length;
    }
}

static void the_device_still_answers(void)
{
    const header_t hello = {PROTOCOL_VERSION, PACKET_HELLO, 1};
    const predict_request_t request = {{PROTOCOL_VERSION, PACKET_PREDICT, 2}, {1.5f, 2.25f}};
    reply_t reply;
    size_t damaged = 0;
    send_packet(&hello, sizeof hello);
    send_packet(&request, sizeof request);
    assert(read_packets(mock_sent, mock_sent_size, &reply, sizeof reply, &damaged) >= 2);
    assert(damaged == 0 && reply.header.sequence == 2 && reply.predict.outputs[0] == 3.75f);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t short_packet[8];
    size_t damaged = 0;
    read_packets(data, size, short_packet, sizeof short_packet, &damaged);
    if (size >= FRAME_MIN_PACKET) {
        any_packet_survives_the_trip(data, size);
    }
    mock_reset();
    session_receive(data, size);
    send_pieces(data, size);
    the_device_still_answers();
    return 0;
}
