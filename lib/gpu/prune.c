#include "gpu/prune.h"

#include "core/file.h"
#include "gpu/elf_file.h"
#include "gpu/fit.h"
#include "gpu/mapping.h"

#include <fnmatch.h>

static bool stands_for(const pb_arch *arch, const pb_arch *gpu)
{
    if (arch->vendor != gpu->vendor)
        return false;
    PB_AUTO_FREE char *processor = pb_code_processor(arch->name);
    PB_AUTO_FREE char *other = pb_code_processor(gpu->name);
    if (arch->vendor == PB_VENDOR_AMD)
        return pb_code_fit(processor, gpu);
    return pb_equal(processor, other) ||
           (pb_ends_with(arch->name, "f") && pb_code_fit(arch->name, gpu));
}

pb_arch_list pb_prune_gpus(const pb_arch_list *archs)
{
    PB_AUTO(pb_arch_list) all = pb_arch_list_of_all_gpus();
    pb_arch_list gpus = {0};
    PB_EACH (gpu, all)
        PB_EACH (arch, *archs)
            if (stands_for(arch, gpu) && !pb_arch_list_find(&gpus, gpu->name))
                PB_PUSH(gpus, *gpu);
    return gpus;
}

void pb_pruning_release(pb_pruning *self)
{
    pb_arch_list_release(&self->gpus);
}

/* A generic target that is not known here may cover any of them. */
static bool could_load(const pb_pruning *self, const char *code)
{
    PB_AUTO_FREE char *any_features = pb_copy_n(code, strcspn(code, ":"));
    PB_EACH (gpu, self->gpus)
        if (pb_code_fit(any_features, gpu) ||
            (gpu->vendor == PB_VENDOR_AMD && strstr(code, "generic")))
            return true;
    return false;
}

static void count(pb_pruning *self, const char *code, uint64_t size)
{
    json_int_t before = json_integer_value(json_object_get(self->sizes, code));
    if (self->sizes && pb_only(code, PB_ALNUM "_:+-"))
        json_object_set_new(self->sizes, code, json_integer(before + (json_int_t)size));
}

bool pb_pruning_count_entry(pb_pruning *self, const char *code, uint64_t size)
{
    count(self, code, size);
    bool is_useful = could_load(self, code);
    self->useful += is_useful;
    return is_useful;
}

int pb_pruning_put(const pb_pruning *self, const uint8_t *place, const void *data, size_t size)
{
    return lseek(self->fd, place - self->mapped.data, SEEK_SET) < 0
               ? pb_fail_errno("cannot write it")
               : pb_write_all(self->fd, data, size, "it");
}

int pb_pruning_zero(const pb_pruning *self, const uint8_t *place, uint64_t size)
{
    static char zeros[256 << 10];
    for (uint64_t done = 0; done < size; done += sizeof zeros)
        PB_TRY(pb_pruning_put(self, place + done, zeros, PB_MIN(size - done, sizeof zeros)));
    return 0;
}

static int prune_sections(pb_pruning *self)
{
    PB_OWNED(Elf) *elf = pb_elf_open(self->mapped);
    GElf_Ehdr header;
    /* An object's sections have relocations, which would no longer fit. */
    if (!gelf_getehdr(elf, &header) || (header.e_type != ET_DYN && header.e_type != ET_EXEC))
        return 0;
    GElf_Shdr about;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name = pb_elf_section(elf, section, &about);
        pb_bytes content = pb_bytes_part(self->mapped, about.sh_offset, about.sh_size);
        if (about.sh_type == SHT_PROGBITS && pb_is_fatbin_section(name))
            PB_TRY(pb_prune_fatbins(self, content));
        else if (about.sh_type == SHT_PROGBITS && pb_equal(name, ".hip_fatbin"))
            PB_TRY(pb_prune_bundles(self, content));
    }
    return 0;
}

int pb_prune_file(pb_pruning *self, int fd, const char *path)
{
    char magic[SELFMAG];
    if (pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
        return 0;
    PB_AUTO(pb_mapping) mapping = {0};
    PB_TRY(pb_mapping_open(&mapping, fd, path));
    self->fd = fd;
    self->mapped = mapping.bytes;
    return prune_sections(self) < 0 ? pb_context("pruning /%s", path) : 0;
}

/* MIOpen writes the number of compute units straight after the name, as in gfx90a68. */
static const pb_arch *processor_at(const pb_arch_list *all, const char *text)
{
    const pb_arch *longest = NULL;
    PB_EACH (gpu, *all)
        if (pb_after(text, gpu->name) && (!longest || strlen(gpu->name) > strlen(longest->name)))
            longest = gpu;
    return longest;
}

bool pb_prune_whole_file(pb_pruning *self, const char *path, uint64_t size)
{
    static const char folders[] = "*/@(@(rocblas|hipblaslt|hipsparselt)/?(+([0-9.])/)library|"
                                  "miopen/db|aotriton.images)/*gfx*";
    const char *at = strstr(path, "gfx");
    if (!at || fnmatch(folders, path, FNM_EXTMATCH) != 0)
        return false;
    PB_AUTO(pb_arch_list) all = pb_arch_list_of_all_gpus();
    const pb_arch *gpu = processor_at(&all, at);
    for (const char *next = at; gpu && (next = strstr(next + 1, "gfx"));)
        gpu = processor_at(&all, next) == gpu ? gpu : NULL;
    if (!gpu || pb_pruning_count_entry(self, gpu->name, size))
        return false;
    /* People run a Radeon with the files of a related chip, such as gfx1031 with gfx1030's. */
    PB_EACH (served, self->gpus)
        if (pb_after(served->name, "gfx1") &&
            strncmp(served->name, gpu->name, strlen("gfx103")) == 0)
            return false;
    self->dropped += size;
    return true;
}
