#include "fuzzing.h"

#include "gpu/container.h"
#include "gpu/device_code.h"
#include "gpu/verdict.h"

FUZZ(data, size)
{
    PB_AUTO_JSON json_t *files = json_array();
    PB_AUTO_JSON json_t *libraries = json_object();
    PB_AUTO_CLOSE int fd = pb_file_open(saved_as("input", data, size), O_RDONLY);
    PB_TRY(pb_scan_file(&(pb_scan){files, libraries, PB_HOST_PLATFORM}, fd,
                        size && *data == 'P' ? "a.whl" : "a.ptx"));
    /* The file is mapped, which hides a read past its end from the sanitizer. */
    int (*const readers[])(pb_bytes, json_t *) = {pb_read_elf, pb_read_fatbins, pb_read_bundles,
                                                  pb_read_offload_binaries, pb_read_ptx};
    for (size_t i = 0; size && i < PB_COUNT(readers); i++) {
        PB_AUTO_JSON json_t *file = json_object();
        readers[i]((pb_bytes){(const uint8_t *)data, size}, file);
    }
    PB_AUTO(pb_arch_list) arch = {0};
    PB_TRY(pb_arch_list_parse(&arch, "gfx942,gfx90a:xnack+,sm_90a,sm_100"));
    PB_AUTO_JSON json_t *verdict =
        pb_verdict_new(files, &(pb_verdict_rules){&arch, .allow_ptx = true});
    PB_AUTO(pb_strings) faults = {0};
    pb_verdict_faults(verdict, &faults);
    json_decref(pb_verdict_table(verdict));
    return 0;
}
