#include "doctor/doctor.h"

#include "core/process.h"
#include "core/progress.h"
#include "gpu/host.h"
#include "sandbox/ids.h"
#include "sandbox/isolation.h"
#include "sandbox/requirements.h"
#include "sandbox/sandbox.h"
#include "store/store.h"

#include <sys/statvfs.h>

static void add(json_t *checks, const char *name, const char *status, const char *detail,
                const char *cure)
{
    json_t *check = json_pack("{s:s, s:s}", "name", name, "status", status);
    pb_json_set_text(check, "detail", detail);
    pb_json_set_text(check, "cure", cure);
    json_array_append_new(checks, check);
}

/* An error's first line says what is wrong, and the other lines how to fix it. */
static int add_result(json_t *checks, const char *name, int result, const char *if_ok)
{
    PB_AUTO_FREE char *detail = pb_copy(result < 0 ? pb_error_message() : if_ok);
    char *cure = strchr(detail, '\n');
    if (cure)
        *cure++ = '\0';
    add(checks, name, result < 0 ? "failed" : "ok", detail, cure ? pb_trim(cure) : NULL);
    pb_error_clear();
    return result;
}

static int discard(void *context, const char *data, size_t size)
{
    return 0;
}

/* The node program is static, so it runs in an empty root. */
static int run_a_step(const pb_store *store, const char *data_dir)
{
    PB_AUTO(pb_sandbox) sandbox = {0};
    PB_AUTO_FREE char *program = pb_path_join(data_dir, "primusbuild-node");
    PB_TRY(pb_sandbox_open(&sandbox, store->work.path, &(pb_strings){0}));
    PB_TRY(pb_sandbox_share(&sandbox, &(pb_share){"program", program, PB_SHARE_READ_ONLY}));
    int status =
        pb_sandbox_run(&sandbox, &(pb_sandbox_command){PB_ARGV(PB_INSIDE "/program", "--version"),
                                                       &(pb_strings){0}, .output = discard});
    return status > 0 ? pb_fail("a trial step has ended with status %d", status) : status;
}

static void examine_sandbox(json_t *checks, const char *cache_dir, const char *data_dir)
{
    PB_AUTO(pb_store) store = {0};
    int opened = pb_store_open(&store, cache_dir, pb_ids_mode());
    bool is_chroot = opened == 0 && pb_isolation_is_chroot(store.work.path);
    pb_error *trouble = pb_error_take();
    int result = 0;
    if (is_chroot)
        add(checks, "user namespaces", "absent",
            "steps run in a chroot, which does not isolate them", NULL);
    else
        result = add_result(checks, "user namespaces", pb_sandbox_require_namespaces(), "allowed");
    if (pb_ids_are_single())
        add(checks, "subordinate ids", "absent", "with one uid, package layers lose their owners",
            "install uidmap, and ask for 65536 ids in /etc/subuid and /etc/subgid");
    else
        add(checks, "subordinate ids", "ok", "packages keep their owners", NULL);
    struct statvfs disk = {0};
    pb_error_raise(trouble);
    if (opened == 0)
        statvfs(store.root, &disk);
    PB_AUTO_FREE char *room = pb_format("%s has %s free", store.root ?: "",
                                        pb_human_size(disk.f_bavail * disk.f_frsize).text);
    result |= add_result(checks, "cache",
                         opened
                             ?: is_chroot ? 0
                                          : pb_sandbox_require_storage(store.work.path),
                         room);
    if (result == 0)
        add_result(checks, is_chroot ? "chroot" : "overlay", run_a_step(&store, data_dir),
                   "a trial step has run");
    else
        add(checks, "overlay", "failed", "not tried", "fix the failures above");
}

static const struct {
    const char *name, *usual_folder, *purpose, *cure;
} programs[] = {
    {"patch", "", "patches that are context diffs", "install patch"},
    {"mmdebstrap", "", "debian: bases", "install mmdebstrap and debian-archive-keyring"},
    {"uv", "", "new pins of Python packages", "install uv, for example with `pipx install uv`"},
    {"python3", "", "pip_requirements and `init`", "install python3"},
    {"git", "", "git's credential helpers", "install git"},
    {"mksquashfs", "", "squashfs: outputs", "install squashfs-tools"},
    {"sbatch", "", "--executor slurm", "build from a login node of the cluster"},
    {"cc", "", "`install`", "install gcc"},
    {"cmake", "", "`install` of CMake projects", "install cmake"},
    {"ccache", "", "quick rebuilds under `install`", "install ccache"},
    {"hipcc", "/opt/rocm/bin", "`install` for AMD GPUs", "install hipcc; images bring their own"},
    {"nvcc", "/usr/local/cuda/bin", "`install` for NVIDIA GPUs",
     "install CUDA's toolkit; images bring their own"},
};

static void examine_programs(json_t *checks)
{
    for (size_t i = 0; i < PB_COUNT(programs); i++) {
        PB_AUTO_FREE char *found = pb_find_program(programs[i].name, programs[i].usual_folder);
        PB_AUTO_FREE char *detail =
            pb_format("%s%s for %s", found ?: "needed only", found ? "," : "", programs[i].purpose);
        add(checks, programs[i].name, found ? "ok" : "absent", detail,
            found ? NULL : programs[i].cure);
    }
}

static void examine_gpus(json_t *checks)
{
    PB_AUTO_JSON json_t *gpus = pb_host_gpus();
    PB_AUTO(pb_buffer) archs = {0};
    PB_JSON_EACH (gpu, gpus)
        pb_buffer_printf(&archs, "%s%s", archs.size ? ", " : "", pb_json_text(gpu, "arch"));
    add(checks, "GPUs", archs.size ? "ok" : "absent", archs.data ?: "needed only for --gpus", NULL);
}

json_t *pb_doctor_examine(const char *cache_dir, const char *data_dir)
{
    json_t *checks = json_array();
    examine_sandbox(checks, cache_dir, data_dir);
    examine_programs(checks);
    examine_gpus(checks);
    return checks;
}
