#include "gpu/elf_file.h"

Elf *pb_elf_open(pb_bytes bytes)
{
    elf_version(EV_CURRENT);
    return elf_memory((char *)bytes.data, bytes.size);
}

void pb_elf_needed_libraries(pb_bytes bytes, const pb_platform *platform, pb_strings *names)
{
    PB_OWNED(Elf) *elf = pb_elf_open(bytes);
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header) || header.e_machine != platform->elf_machine)
        return;
    GElf_Shdr about;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &about) || about.sh_type != SHT_DYNAMIC)
            continue;
        GElf_Dyn entry;
        for (int i = 0; gelf_getdyn(elf_getdata(section, NULL), i, &entry) && entry.d_tag; i++) {
            const char *name =
                entry.d_tag == DT_NEEDED ? elf_strptr(elf, about.sh_link, entry.d_un.d_val) : NULL;
            if (name)
                pb_strings_add(names, name);
        }
    }
}

/* The low byte of an AMD code object's flags. */
static const char *const amd_machines[] = {[0x28] = "gfx801",
                                           [0x29] = "gfx802",
                                           [0x2a] = "gfx803",
                                           [0x2b] = "gfx810",
                                           [0x2c] = "gfx900",
                                           [0x2d] = "gfx902",
                                           [0x2e] = "gfx904",
                                           [0x2f] = "gfx906",
                                           [0x30] = "gfx908",
                                           [0x31] = "gfx909",
                                           [0x32] = "gfx90c",
                                           [0x33] = "gfx1010",
                                           [0x34] = "gfx1011",
                                           [0x35] = "gfx1012",
                                           [0x36] = "gfx1030",
                                           [0x37] = "gfx1031",
                                           [0x38] = "gfx1032",
                                           [0x39] = "gfx1033",
                                           [0x3c] = "gfx805",
                                           [0x3d] = "gfx1035",
                                           [0x3e] = "gfx1034",
                                           [0x3f] = "gfx90a",
                                           [0x40] = "gfx940",
                                           [0x41] = "gfx1100",
                                           [0x42] = "gfx1013",
                                           [0x43] = "gfx1150",
                                           [0x44] = "gfx1103",
                                           [0x45] = "gfx1036",
                                           [0x46] = "gfx1101",
                                           [0x47] = "gfx1102",
                                           [0x48] = "gfx1200",
                                           [0x49] = "gfx1250",
                                           [0x4a] = "gfx1151",
                                           [0x4b] = "gfx941",
                                           [0x4c] = "gfx942",
                                           [0x4e] = "gfx1201",
                                           [0x4f] = "gfx950",
                                           [0x51] = "gfx9-generic",
                                           [0x52] = "gfx10-1-generic",
                                           [0x53] = "gfx10-3-generic",
                                           [0x54] = "gfx11-generic",
                                           [0x55] = "gfx1152",
                                           [0x58] = "gfx1153",
                                           [0x59] = "gfx12-generic",
                                           [0x5a] = "gfx1251",
                                           [0x5f] = "gfx9-4-generic",
                                           [0xff] = NULL};

static char *amd_name(const GElf_Ehdr *header)
{
    static const char *const xnack[] = {"", "", ":xnack-", ":xnack+"};
    static const char *const sramecc[] = {"", "", ":sramecc-", ":sramecc+"};
    /* Before version 4 of the code object, a feature could not be left open. */
    unsigned features = header->e_ident[EI_ABIVERSION] >= 2 ? header->e_flags >> 8 : 0;
    return pb_format("%s%s%s", amd_machines[header->e_flags & 0xff] ?: "gfx-unknown",
                     sramecc[features >> 2 & 3], xnack[features & 3]);
}

/* From CUDA 13 on, the suffix is not in the flags; the note on the tool's options has it. */
static char *cubin_name(const GElf_Ehdr *header, pb_bytes options)
{
    bool old = header->e_ident[EI_ABIVERSION] < 8;
    unsigned number = header->e_flags >> (old ? 0 : 8) & 0xff;
    PB_AUTO_FREE char *specific = pb_format("sm_%ua", number);
    PB_AUTO_FREE char *family = pb_format("sm_%uf", number);
    if (header->e_flags & (old ? 0x800 : 0x8) || pb_bytes_contain(options, specific))
        return PB_STEAL(specific);
    return pb_bytes_contain(options, family) ? PB_STEAL(family) : pb_format("sm_%u", number);
}

static int read_section(const char *name, const GElf_Shdr *about, pb_bytes whole, json_t *file)
{
    bool cuda = pb_is_fatbin_section(name);
    bool hip = pb_equal(name, ".hip_fatbin");
    if (!cuda && !hip && !pb_equal(name, ".llvm.offloading"))
        return 0;
    if (about->sh_type == SHT_NOBITS || json_object_get(file, "external")) {
        pb_json_set_text(file, "external", cuda ? "nvidia" : "amd");
        return 0;
    }
    if (!pb_bytes_hold(whole, about->sh_offset, about->sh_size))
        return pb_fail("its section %s is cut short", name);
    return (cuda  ? pb_read_fatbins
            : hip ? pb_read_bundles
                  : pb_read_offload_binaries)(
        pb_bytes_part(whole, about->sh_offset, about->sh_size), file);
}

const char *pb_elf_section(Elf *elf, Elf_Scn *section, GElf_Shdr *about)
{
    size_t names;
    *about = (GElf_Shdr){0};
    if (elf_getshdrstrndx(elf, &names) < 0 || !gelf_getshdr(section, about))
        return "";
    return elf_strptr(elf, names, about->sh_name) ?: "";
}

int pb_read_elf(pb_bytes bytes, json_t *file)
{
    PB_OWNED(Elf) *elf = pb_elf_open(bytes);
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header))
        return 0;
    if (!pb_bytes_hold(bytes, header.e_shoff, (uint64_t)header.e_shnum * header.e_shentsize))
        return pb_fail("it is cut short");
    PB_AUTO(pb_strings) names = {0};
    pb_bytes options = {0};
    GElf_Shdr about;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name = pb_elf_section(elf, section, &about);
        pb_bytes content = pb_bytes_part(bytes, about.sh_offset, about.sh_size);
        if (pb_equal(name, ".note.nv.tkinfo"))
            options = content;
        else if (pb_after(name, PB_BUNDLE_MAGIC)) /* an object of -fgpu-rdc */
            pb_bundle_id_add(&names, name + strlen(PB_BUNDLE_MAGIC));
        else if (pb_after(name, ".rocm_kpack") ||
                 (pb_equal(name, ".hipFatBinSegment") && pb_bytes_start_with(content, "HIPK")))
            pb_json_set_text(file, "external", "amd");
    }
    if (header.e_machine == EM_AMDGPU)
        pb_strings_take(&names, amd_name(&header));
    else if (header.e_machine == EM_CUDA)
        pb_strings_take(&names, cubin_name(&header, options));
    else
        json_object_set_new(file, "host", json_true());
    pb_container_add(file, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        PB_TRY(read_section(pb_elf_section(elf, section, &about), &about, bytes, file));
    return 0;
}
