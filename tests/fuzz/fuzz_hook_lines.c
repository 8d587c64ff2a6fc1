#include "fuzzing.h"

#include "hook/protocol.h"

FUZZ(data, size)
{
    clearenv();
    pb_hook_options options = {.sysroot = "."};
    PB_AUTO(pb_node) node;
    PB_TRY(pb_node_open(&node, &options, NULL));
    pb_hook hooks[] = {{"one"}, {"two"}};
    PB_AUTO(pb_transcript) transcript = {&node};
    for (const char *at = data, *end; at < data + size; at = end + 1) {
        end = memchr(at, '\n', data + size - at) ?: data + size;
        PB_AUTO(pb_buffer) line = {0};
        pb_buffer_add(&line, at, end - at);
        node.hook = &hooks[transcript.lines % PB_COUNT(hooks)];
        if (pb_transcript_read(line.data, line.size, &transcript) < 0)
            return pb_transcript_hint(&transcript);
    }
    return 0;
}
