#include "frontend/dockerfile/proxies.h"

#include "core/json.h"
#include "core/progress.h"
#include "oci/credentials.h"

static const struct proxy {
    const char *setting, *upper, *lower;
} proxies[] = {{"httpProxy", "HTTP_PROXY", "http_proxy"},
               {"httpsProxy", "HTTPS_PROXY", "https_proxy"},
               {"ftpProxy", "FTP_PROXY", "ftp_proxy"},
               {"noProxy", "NO_PROXY", "no_proxy"},
               {"allProxy", "ALL_PROXY", "all_proxy"}};

static const char *get(const pb_strings *env, const struct proxy *proxy)
{
    return pb_env_get(env, proxy->upper) ?: pb_env_get(env, proxy->lower);
}

static void set(pb_strings *env, const struct proxy *proxy, const char *value)
{
    pb_env_set(env, proxy->upper, value);
    pb_env_set(env, proxy->lower, value);
}

void pb_proxies_add_configured(pb_strings *arguments)
{
    PB_AUTO_FREE char *path = pb_docker_config_path();
    if (!path || access(path, R_OK) < 0)
        return;
    PB_AUTO_JSON json_t *config = pb_json_read(path);
    if (!config)
        return pb_say("primusbuild: warning: %s", pb_error_message()), pb_error_clear();
    const json_t *settings = json_object_get(json_object_get(config, "proxies"), "default");
    for (size_t i = 0; i < PB_COUNT(proxies); i++) {
        const char *value = pb_json_text(settings, proxies[i].setting);
        if (value && !get(arguments, &proxies[i]))
            set(arguments, &proxies[i], value);
    }
}

pb_strings pb_proxies_of(const pb_strings *arguments)
{
    pb_strings found = {0};
    for (size_t i = 0; i < PB_COUNT(proxies); i++) {
        const char *value = get(arguments, &proxies[i]);
        if (value && *value)
            set(&found, &proxies[i], value);
    }
    return found;
}
