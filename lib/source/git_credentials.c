/* Each call follows a refusal, and offers the next source of credentials. */
#include "source/git_internal.h"

#include "core/file.h"
#include "core/process.h"
#include "source/url.h"

#include <limits.h>

/* PRIMUSBUILD_GIT_TOKENS holds HOST=TOKEN or HOST=USER:TOKEN, so no token goes to another host. */
static void from_tokens(const char *url, pb_git_login *login)
{
    PB_AUTO(pb_strings) tokens = pb_split(getenv("PRIMUSBUILD_GIT_TOKENS") ?: "", ", \t\r\n");
    PB_AUTO_FREE char *host = pb_url_authority(url);
    const char *token = pb_env_get(&tokens, host);
    host[strcspn(host, ":")] = '\0';
    token = token ?: pb_env_get(&tokens, host);
    if (!token)
        return;
    const char *colon = strchr(token, ':');
    login->user = colon ? pb_copy_n(token, colon - token) : pb_copy("oauth2");
    login->password = pb_copy(colon ? colon + 1 : token);
}

static void from_helpers(const char *url, pb_git_login *login)
{
    PB_AUTO_FREE char *question = pb_format("url=%.*s\n\n", (int)strcspn(url, "\n"), url);
    PB_AUTO(pb_buffer) answer = {0};
    PB_AUTO(pb_buffer) errors = {0};
    pb_command fill = {PB_ARGV("git", "credential", "fill"), PB_ARGV("GIT_TERMINAL_PROMPT=0"),
                       .input = question, .output = &answer, .errors = &errors};
    if (pb_process_run(&fill) != 0)
        return;
    PB_AUTO(pb_strings) fields = pb_split(answer.data, "\n");
    login->user = pb_copy(pb_env_get(&fields, "username") ?: "");
    login->password = pb_copy(pb_env_get(&fields, "password") ?: "");
}

void pb_git_login_release(pb_git_login *login)
{
    free(login->user);
    free(login->password);
    *login = (pb_git_login){0};
}

int pb_git_next_login(const char *url, pb_git_login *login)
{
    static void (*const sources[])(const char *, pb_git_login *) = {from_tokens, from_helpers};
    int next = login->next_source;
    pb_git_login_release(login);
    while (!login->user && next < (int)PB_COUNT(sources))
        sources[next++](url, login);
    login->next_source = next;
    PB_AUTO_FREE char *shown = pb_url_redact(url);
    return login->user
               ? 0
               : pb_fail("%s wants credentials, and accepted none that were found; set "
                         "PRIMUSBUILD_GIT_TOKENS=HOST=TOKEN, or set up a git credential helper",
                         shown);
}

pb_strings pb_git_ssh_keys(void)
{
    pb_strings keys = {0};
    if (pb_file_exists(getenv("PRIMUSBUILD_SSH_KEY") ?: ""))
        pb_strings_add(&keys, getenv("PRIMUSBUILD_SSH_KEY"));
    for (const char *const *name = PB_ARGV("id_ed25519", "id_ecdsa", "id_rsa"); *name; name++) {
        PB_AUTO_FREE char *key = pb_format("%s/.ssh/%s", getenv("HOME") ?: "", *name);
        if (pb_file_exists(key))
            pb_strings_add(&keys, key);
    }
    return keys;
}

/* The passwd entry would say root, which is who we are in the user namespace. */
const char *pb_git_ssh_user(void)
{
    return pb_getenv("LOGNAME") ?: pb_getenv("USER") ?: "git";
}

/* The agent comes after a key that the user has named, and before the usual ones. */
static int from_ssh(git_credential **credential, const char *user, int *next)
{
    PB_AUTO(pb_strings) keys = pb_git_ssh_keys();
    int turn = (*next)++;
    int agents_turn =
        pb_getenv("SSH_AUTH_SOCK") ? pb_file_exists(getenv("PRIMUSBUILD_SSH_KEY") ?: "") : INT_MAX;
    if (turn == agents_turn)
        return git_credential_ssh_key_from_agent(credential, user);
    size_t index = turn - (turn > agents_turn);
    if (keys.items && index < keys.count)
        return git_credential_ssh_key_new(credential, user, NULL, keys.items[index], NULL);
    git_error_set_str(GIT_ERROR_SSH, "the server accepted no ssh key; add yours to ssh-agent, or "
                                     "set PRIMUSBUILD_SSH_KEY to its file");
    return GIT_EAUTH;
}

int pb_git_offer_ssh_key(git_credential **credential, const char *url, const char *user,
                         unsigned int allowed, void *payload)
{
    pb_git_session *session = payload;
    const char *login = user ?: pb_git_ssh_user();
    if (allowed & GIT_CREDENTIAL_USERNAME)
        return git_credential_username_new(credential, login);
    return from_ssh(credential, login, &session->next_key);
}
