#include "gpu/fit.h"

pb_vendor pb_code_vendor(const char *code)
{
    return strchr(code, '_') ? PB_VENDOR_NVIDIA : PB_VENDOR_AMD;
}

char *pb_code_processor(const char *code)
{
    const char *number = strchr(code, '_');
    return number ? pb_copy_n(number + 1, strspn(number + 1, PB_DIGITS))
                  : pb_copy_n(code, strcspn(code, ":"));
}

static bool generic_covers(const char *generic, const char *processor)
{
    static const struct {
        const char *name, *members;
    } generics[] = {
        {"gfx9-generic", "gfx900 gfx902 gfx904 gfx906 gfx909 gfx90c"},
        {"gfx9-4-generic", "gfx942 gfx950"},
        {"gfx10-1-generic", "gfx1010 gfx1011 gfx1012 gfx1013"},
        {"gfx10-3-generic", "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036"},
        {"gfx11-generic", "gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153"},
        {"gfx12-generic", "gfx1200 gfx1201"},
    };
    for (size_t i = 0; i < PB_COUNT(generics); i++)
        if (pb_equal(generic, generics[i].name)) {
            PB_AUTO(pb_strings) members = pb_split(generics[i].members, " ");
            return pb_strings_has(&members, processor);
        }
    return pb_equal(generic, "amdgcnspirv");
}

/* Code that does not specify a feature runs with either setting. An arch that does not specify it
 * stands for a GPU with the default setting. */
static bool feature_fits(const char *code, const char *arch, const char *feature, char usual)
{
    const char *has = strstr(code, feature), *wanted = strstr(arch, feature);
    return !has || has[strlen(feature)] == (wanted ? wanted[strlen(feature)] : usual);
}

static pb_fit amd_fit(const char *code, const char *arch)
{
    PB_AUTO_FREE char *has = pb_code_processor(code);
    PB_AUTO_FREE char *wanted = pb_code_processor(arch);
    if (!feature_fits(code, arch, ":xnack", '-') || !feature_fits(code, arch, ":sramecc", '+'))
        return PB_FIT_NONE;
    return pb_equal(has, wanted)         ? PB_FIT_EXACT
           : generic_covers(has, wanted) ? PB_FIT_COMPATIBLE
                                         : PB_FIT_NONE;
}

typedef struct {
    long number;
    char suffix;
} capability;

static capability capability_of(const char *name)
{
    char *end;
    long number = strtol(strchr(name, '_') + 1, &end, 10);
    return (capability){number, *end};
}

/* A cubin runs on later GPUs of its major version, except to and from Tegra's. */
static bool same_family(long older, long newer)
{
    static const long tegra[] = {53, 62, 72, 87, 101};
    for (size_t i = 0; i < PB_COUNT(tegra); i++)
        if (older != newer && (older == tegra[i] || newer == tegra[i]))
            return false;
    return older / 10 == newer / 10 && older <= newer;
}

static pb_fit nvidia_fit(const char *code, const char *arch)
{
    capability has = capability_of(code), wanted = capability_of(arch);
    bool cubin = pb_after(code, "sm_");
    /* An arch with the suffix a asks for that GPU's own features, and one with f for its family. */
    bool runs = has.suffix == 'a'            ? has.number == wanted.number && wanted.suffix != 'f'
                : wanted.suffix == 'a'       ? false
                : cubin || has.suffix == 'f' ? same_family(has.number, wanted.number)
                                             : has.number <= wanted.number;
    return !runs                         ? PB_FIT_NONE
           : !cubin                      ? PB_FIT_PTX
           : has.number == wanted.number ? PB_FIT_EXACT
                                         : PB_FIT_COMPATIBLE;
}

pb_fit pb_code_fit(const char *code, const pb_arch *arch)
{
    if (pb_code_vendor(code) != arch->vendor)
        return PB_FIT_NONE;
    return (arch->vendor == PB_VENDOR_AMD ? amd_fit : nvidia_fit)(code, arch->name);
}

bool pb_code_is_ptx_for(const char *code, const pb_arch *arch)
{
    return pb_after(code, "compute_") && pb_code_fit(code, arch) == PB_FIT_PTX &&
           (!capability_of(code).suffix || capability_of(arch->name).suffix);
}
