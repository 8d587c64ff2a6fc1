/* GPU arch lists: parsing and validation, and the spelling that each build tool expects. A list
 * starts zeroed, and the caller releases it. */
#pragma once

#include "core/text.h"

typedef enum { PB_VENDOR_AMD, PB_VENDOR_NVIDIA, PB_VENDOR_INTEL } pb_vendor;

typedef struct {
    pb_vendor vendor;
    char name[48]; /* gfx90a:xnack+, sm_90a, pvc */
    bool ptx;
} pb_arch;

typedef PB_LIST(pb_arch) pb_arch_list;

/* Adds the names in `text`, which commas, semicolons or white space separate. Repeats are
 * merged. */
int pb_arch_list_parse(pb_arch_list *list, const char *text);
/* Parses the value of --arch. Its failures are usage errors. */
int pb_arch_list_parse_flag(pb_arch_list *list, const char *text);
/* Every AMD and NVIDIA processor that has a name here. */
pb_arch_list pb_arch_list_of_all_gpus(void);
const pb_arch *pb_arch_list_find(const pb_arch_list *list, const char *name);
void pb_arch_list_release(pb_arch_list *list);

/* Spellings: all, rocm, cuda (8.0, 9.0a+PTX), sm (sm_80), cudaarchs (80-real), xpu.
 * Returns false for any other. */
bool pb_arch_list_spell(const pb_arch_list *list, const char *spelling, pb_strings *names);

/* Sets each build tool's variable. Those of a vendor with no arch stay unset, since tools give an
 * empty value a meaning. */
void pb_arch_list_export(const pb_arch_list *list, pb_strings *env);
