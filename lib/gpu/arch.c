#include "gpu/arch.h"

#include <ctype.h>

/* Newest data-centre parts first: among equally near names, the first is suggested. */
static const char amd_processors[] =
    "gfx942 gfx950 gfx90a gfx908 gfx906 gfx900 gfx902 gfx904 gfx909 gfx90c gfx940 gfx941 gfx803 "
    "gfx1010 gfx1011 gfx1012 gfx1013 gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 "
    "gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153 gfx1200 gfx1201 gfx1250 "
    "gfx1251 gfx9-generic gfx9-4-generic gfx10-1-generic gfx10-3-generic gfx11-generic "
    "gfx12-generic amdgcnspirv";
static const char nvidia_processors[] = "sm_90 sm_80 sm_100 sm_86 sm_89 sm_120 sm_50 sm_52 sm_53 "
                                        "sm_60 sm_61 sm_62 sm_70 sm_72 sm_75 sm_87 sm_88 sm_101 "
                                        "sm_103 sm_107 sm_110 sm_121 sm_35 sm_37";
static const char intel_processors[] = "pvc bmg dg2 ats-m150 ats-m75 acm-g10 acm-g11 acm-g12 "
                                       "bmg-g21 bmg-g31 mtl mtl-h arl-h lnl-m ptl ptl-h ptl-u";

/* The names that TORCH_CUDA_ARCH_LIST takes in PyTorch 2.16. */
static const struct {
    const char *name, *archs;
} nvidia_families[] = {
    {"kepler+tesla", "3.7"},     {"kepler", "3.5+PTX"},
    {"maxwell+tegra", "5.3"},    {"maxwell", "5.0 5.2+PTX"},
    {"pascal", "6.0 6.1+PTX"},   {"volta+tegra", "7.2"},
    {"volta", "7.0+PTX"},        {"turing", "7.5+PTX"},
    {"ampere+tegra", "8.7"},     {"ampere", "8.0 8.6+PTX"},
    {"ada", "8.9+PTX"},          {"hopper", "9.0+PTX"},
    {"blackwell+tegra", "11.0"}, {"blackwell", "10.0 10.3 12.0 12.1+PTX"},
    {"rubin", "10.7+PTX"},
};

static bool listed(const char *names, const char *name)
{
    PB_AUTO(pb_strings) list = pb_split(names, " ");
    return pb_strings_has(&list, name);
}

static int unknown(const char *as_written, const char *processor)
{
    PB_AUTO_FREE char *all =
        pb_format("%s %s %s", amd_processors, nvidia_processors, intel_processors);
    PB_AUTO(pb_strings) known = pb_split(all, " ");
    pb_suggestion suggestion = {.word = processor};
    PB_EACH (name, known)
        pb_suggestion_offer(&suggestion, *name);
    for (size_t i = 0; i < PB_COUNT(nvidia_families); i++)
        pb_suggestion_offer(&suggestion, nvidia_families[i].name);
    if (suggestion.best)
        return pb_fail("unknown GPU arch \"%s\"; did you mean %s?", as_written, suggestion.best);
    return pb_fail("unknown GPU arch \"%s\"; names look like gfx942, sm_90, 9.0+PTX or pvc",
                   as_written);
}

static int parse_amd(const char *name, const char *as_written, pb_arch *arch)
{
    PB_AUTO(pb_strings) parts = pb_split(name, ":");
    if (!listed(amd_processors, parts.items[0]))
        return unknown(as_written, parts.items[0]);
    const char *sramecc = NULL, *xnack = NULL;
    for (size_t i = 1; i < parts.count; i++) {
        const char **feature = *parts.items[i] == 's' ? &sramecc : &xnack;
        if (*feature || !listed("sramecc+ sramecc- xnack+ xnack-", parts.items[i]))
            return pb_fail("bad target feature in \"%s\"; write each of sramecc and xnack at most "
                           "once, with a sign, as in gfx90a:xnack+",
                           as_written);
        *feature = parts.items[i];
    }
    arch->vendor = PB_VENDOR_AMD;
    snprintf(arch->name, sizeof arch->name, "%s%s%s%s%s", parts.items[0], sramecc ? ":" : "",
             sramecc ?: "", xnack ? ":" : "", xnack ?: "");
    return 0;
}

/* Takes sm_90a, sm90, 90, 9.0a, each with +ptx, and CMake's 90-real. */
static int parse_nvidia(char *name, const char *as_written, pb_arch *arch)
{
    arch->vendor = PB_VENDOR_NVIDIA;
    arch->ptx = pb_ends_with(name, "+ptx");
    if (arch->ptx || pb_ends_with(name, "-real"))
        *strrchr(name, arch->ptx ? '+' : '-') = '\0';
    char *rest = name + strspn(name, "sm_");
    char *dot = strchr(rest, '.');
    if (dot && strspn(dot + 1, PB_DIGITS) != 1)
        return pb_fail("unknown GPU arch \"%s\"; a compute capability has one digit after the dot",
                       as_written);
    if (dot)
        memmove(dot, dot + 1, strlen(dot));
    size_t digits = strspn(rest, PB_DIGITS);
    PB_AUTO_FREE char *processor = pb_format("sm_%.*s", (int)digits, rest);
    const char *suffix = rest + digits;
    if (!listed(nvidia_processors, processor) || (*suffix && !listed("a f", suffix)))
        return unknown(as_written, processor);
    int first = *suffix == 'a' ? 90 : 100;
    if (*suffix && strtol(rest, NULL, 10) < first)
        return pb_fail("GPU arch \"%s\" does not exist: the suffix %s starts at sm_%d", as_written,
                       suffix, first);
    snprintf(arch->name, sizeof arch->name, "%s%s", processor, suffix);
    return 0;
}

/* Clang refuses a processor that names a feature in one entry and leaves it open in another. */
static bool features_clash(const char *a, const char *b)
{
    size_t length = strcspn(a, ":");
    return length == strcspn(b, ":") && strncmp(a, b, length) == 0 &&
           (!strstr(a, ":xnack") != !strstr(b, ":xnack") ||
            !strstr(a, ":sramecc") != !strstr(b, ":sramecc"));
}

static int add_name(pb_arch_list *list, const char *as_written)
{
    PB_AUTO_FREE char *name = pb_copy(as_written);
    for (char *c = name; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    for (size_t i = 0; i < PB_COUNT(nvidia_families); i++)
        if (pb_equal(name, nvidia_families[i].name))
            return pb_arch_list_parse(list, nvidia_families[i].archs);
    pb_arch arch = {.vendor = PB_VENDOR_INTEL};
    if (pb_after(name, "gfx") || pb_after(name, "amdgcn"))
        PB_TRY(parse_amd(name, as_written, &arch));
    else if (pb_after(name, "sm") || isdigit((unsigned char)*name))
        PB_TRY(parse_nvidia(name, as_written, &arch));
    else if (listed(intel_processors, name))
        snprintf(arch.name, sizeof arch.name, "%s", name);
    else
        return unknown(as_written, name);
    PB_EACH (other, *list) {
        if (pb_equal(other->name, arch.name)) {
            other->ptx |= arch.ptx;
            return 0;
        }
        if (features_clash(other->name, arch.name))
            return pb_fail(
                "%s cannot be combined with %s: name a target feature in both or in neither",
                arch.name, other->name);
    }
    PB_PUSH(*list, arch);
    return 0;
}

int pb_arch_list_parse(pb_arch_list *list, const char *text)
{
    PB_AUTO(pb_strings) names = pb_split(text, ",; \t\r\n");
    PB_EACH (name, names)
        PB_TRY(add_name(list, *name));
    return 0;
}

int pb_arch_list_parse_flag(pb_arch_list *list, const char *text)
{
    if (pb_arch_list_parse(list, text) < 0)
        return pb_fail_usage("--arch: %s", pb_error_message());
    return list->count ? 0 : pb_fail_usage("--arch is empty; name an arch, or leave the flag out");
}

pb_arch_list pb_arch_list_of_all_gpus(void)
{
    pb_arch_list all = {0};
    pb_arch_list_parse(&all, amd_processors);
    pb_arch_list_parse(&all, nvidia_processors);
    return all;
}

const pb_arch *pb_arch_list_find(const pb_arch_list *list, const char *name)
{
    PB_EACH (arch, *list)
        if (pb_equal(arch->name, name))
            return arch;
    return NULL;
}

void pb_arch_list_release(pb_arch_list *list)
{
    free(list->items);
    *list = (pb_arch_list){0};
}

static void spell_nvidia(const pb_arch *arch, const char *spelling, pb_strings *names)
{
    const char *number = arch->name + strlen("sm_");
    int major = (int)strspn(number, PB_DIGITS) - 1;
    if (pb_equal(spelling, "sm"))
        pb_strings_add(names, arch->name);
    else if (pb_equal(spelling, "cudaarchs"))
        pb_strings_addf(names, "%s%s", number, arch->ptx ? "" : "-real");
    else if (pb_equal(spelling, "cuda")) /* PyTorch refuses the suffix f */
        pb_strings_addf(names, "%.*s.%.*s%s", major, number, (int)strcspn(number + major, "f"),
                        number + major, arch->ptx ? "+PTX" : "");
}

bool pb_arch_list_spell(const pb_arch_list *list, const char *spelling, pb_strings *names)
{
    PB_EACH (arch, *list) {
        if (pb_equal(spelling, "all"))
            pb_strings_addf(names, "%s%s", arch->name, arch->ptx ? "+PTX" : "");
        else if (arch->vendor == PB_VENDOR_NVIDIA)
            spell_nvidia(arch, spelling, names);
        else if (pb_equal(spelling, arch->vendor == PB_VENDOR_AMD ? "rocm" : "xpu"))
            pb_strings_add(names, arch->name);
    }
    return listed("all rocm cuda sm cudaarchs xpu", spelling);
}

void pb_arch_list_export(const pb_arch_list *list, pb_strings *env)
{
    static const struct {
        const char *variable, *spelling, *separator;
    } exports[] = {
        {"PYTORCH_ROCM_ARCH", "rocm", ";"},    {"GPU_ARCHS", "rocm", ";"},
        {"HCC_AMDGPU_TARGET", "rocm", ","},    {"GPU_TARGETS", "rocm", ";"},
        {"AMDGPU_TARGETS", "rocm", ";"},       {"CMAKE_HIP_ARCHITECTURES", "rocm", ";"},
        {"TORCH_CUDA_ARCH_LIST", "cuda", ";"}, {"CUDAARCHS", "cudaarchs", ";"},
        {"TORCH_XPU_ARCH_LIST", "xpu", ","},
    };
    for (size_t i = 0; i < PB_COUNT(exports); i++) {
        PB_AUTO(pb_strings) names = {0};
        pb_arch_list_spell(list, exports[i].spelling, &names);
        PB_AUTO_FREE char *value = pb_strings_join(&names, exports[i].separator);
        if (names.count)
            pb_env_set(env, exports[i].variable, value);
    }
}
