#include "build/stack/torch.h"

#include "build/packages/installed_python.h"
#include "sandbox/stack.h"

#define ANSWER "primusbuild torch: "

/* The script also prints facts before it imports torch, because the import may kill the process. */
static const char script[] =
    "import glob, importlib.util, json, os, runpy, sys\n"
    "spec = importlib.util.find_spec('torch')\n"
    "if not spec or not spec.origin:\n"
    "    sys.exit()\n"
    "def answer(**facts):\n"
    "    facts = {name: value for name, value in facts.items() if value}\n"
    "    print('\\n" ANSWER "' + json.dumps(facts), flush=True)\n"
    "def versions(of):\n"
    "    answer(version=of.get('__version__'), hip=of.get('hip'), cuda=of.get('cuda'))\n"
    "def beside(*patterns):\n"
    "    return [path for pattern in patterns\n"
    "            for path in sorted(glob.glob(glob.escape(site) + '/' + pattern))]\n"
    "folder = os.path.dirname(spec.origin)\n"
    "site = os.path.realpath(os.path.dirname(folder) if spec.submodule_search_locations else "
    "folder)\n"
    "metadata = [os.path.basename(path).rsplit('.', 1)[0] for path in "
    "beside('torch-[0-9]*-info')]\n"
    "answer(module=os.path.realpath(spec.origin), site=site,\n"
    "       distribution=metadata and metadata[0].split('-')[1],\n"
    "       libraries=beside('torch/lib', 'nvidia/*/lib', '_rocm_sdk_*/lib'))\n"
    "try:\n"
    "    if os.path.exists(folder + '/version.py'):\n"
    "        versions(runpy.run_path(folder + '/version.py'))\n"
    "    import torch\n"
    "    versions(getattr(getattr(torch, 'version', None), '__dict__', {}))\n"
    "    answer(version=str(getattr(torch, '__version__', '')))\n"
    "    with open('/proc/self/maps') as maps:\n"
    "        answer(loaded=sorted({line.split(None, 5)[-1].strip() for line in maps\n"
    "                              if '.so' in line}))\n"
    "    flags = getattr(getattr(torch, '_C', None), '_cuda_getArchFlags', str)\n"
    "    answer(archs=(flags() or '').split())\n"
    "except BaseException as error:\n"
    "    answer(fault=' '.join([type(error).__name__ + ':', *str(error).split()])[:400])\n";

static bool has_python(const pb_step *step, const pb_strings *stack)
{
    PB_AUTO(pb_strings) folders = pb_split(pb_env_get(step->survey_env, "PATH") ?: "", ":");
    PB_EACH (folder, folders) {
        PB_AUTO_FREE char *path = pb_path_join(*folder, "python3");
        if (pb_stack_has(stack, path))
            return true;
    }
    return false;
}

int pb_torch_inspect(pb_step *step, const pb_strings *stack, json_t **torch)
{
    *torch = NULL;
    if (!has_python(step, stack))
        return 0;
    PB_AUTO(pb_runner) runner = {0};
    PB_TRY(pb_installed_python_open(&runner, step, step->survey_env));
    PB_AUTO(pb_buffer) output = {0};
    runner.capture = &output;
    /* -s skips root's own site-packages, since jobs seldom run as root. */
    int status = pb_runner_try(&runner, PB_ARGV("python3", "-s", "-c", script));
    PB_TRY(status);
    PB_AUTO_JSON json_t *facts = json_object();
    PB_AUTO(pb_strings) lines = pb_split(pb_buffer_text(&output), "\n");
    PB_EACH (line, lines) {
        PB_AUTO_JSON json_t *more = json_loads(pb_after(*line, ANSWER) ?: "", 0, NULL);
        json_object_update(facts, more);
    }
    if (!pb_json_text(facts, "module"))
        return 0;
    if (status)
        json_object_set_new(facts, "fault",
                            json_sprintf("the import ends python3 with status %d", status));
    *torch = PB_STEAL(facts);
    return 0;
}
