#include "sandbox/account.h"

#include "core/progress.h"
#include "sandbox/stack.h"

enum { NAME, ID = 2, GROUP_OR_MEMBERS, HOME = 5, LARGEST_ID = INT32_MAX };

static int read_lines(const pb_strings *stack, const char *file, pb_strings *lines)
{
    PB_AUTO(pb_buffer) text = {0};
    PB_TRY(pb_stack_read(stack, file, &text));
    *lines = pb_split(pb_buffer_text(&text), "\n");
    return 0;
}

static pb_strings fields_of(char *line)
{
    pb_strings fields = {0};
    for (char *rest = pb_trim(line); rest;)
        pb_strings_add(&fields, strsep(&rest, ":"));
    while (fields.count <= HOME)
        pb_strings_add(&fields, "");
    return fields;
}

/* Leaves `fields` empty for a number that the file lacks. */
static int find_line(const pb_strings *stack, const char *file, const char *name,
                     pb_strings *fields, uint32_t *id)
{
    bool is_number = pb_only(name, PB_DIGITS);
    if (is_number && strtoull(name, NULL, 10) > LARGEST_ID)
        return pb_fail("the id %s is above the largest, %d", name, LARGEST_ID);
    *id = strtoul(name, NULL, 10);
    PB_AUTO(pb_strings) lines = {0};
    PB_TRY(read_lines(stack, file, &lines));
    PB_EACH (line, lines) {
        *fields = fields_of(*line);
        if (pb_equal(fields->items[is_number ? ID : NAME], name)) {
            *id = strtoul(fields->items[ID], NULL, 10);
            return 0;
        }
        pb_strings_release(fields);
    }
    return is_number || pb_equal(name, "root")
               ? 0
               : pb_fail("the image's user names \"%s\", which its %s lacks", name, file);
}

static int add_memberships(const pb_strings *stack, const char *user, pb_account *account)
{
    PB_AUTO(pb_strings) lines = {0};
    PB_TRY(read_lines(stack, "/etc/group", &lines));
    PB_EACH (line, lines) {
        PB_AUTO(pb_strings) fields = fields_of(*line);
        PB_AUTO(pb_strings) members = pb_split(fields.items[GROUP_OR_MEMBERS], ",");
        gid_t gid = strtoul(fields.items[ID], NULL, 10);
        if (pb_strings_has(&members, user) && gid != account->gid)
            PB_PUSH(account->groups, gid);
    }
    return 0;
}

int pb_account_find(const pb_strings *stack, const char *text, pb_account *account)
{
    PB_AUTO_FREE char *name = pb_copy_n(text, strcspn(text, ":"));
    const char *group_name = text[strlen(name)] ? text + strlen(name) + 1 : "";
    PB_AUTO(pb_strings) user = {0};
    PB_AUTO(pb_strings) group = {0};
    PB_TRY(find_line(stack, "/etc/passwd", *name ? name : "0", &user, &account->uid));
    account->gid = user.count ? strtoul(user.items[GROUP_OR_MEMBERS], NULL, 10) : 0;
    account->home = pb_copy(user.count ? user.items[HOME] : "/");
    if (*group_name)
        PB_TRY(find_line(stack, "/etc/group", group_name, &group, &account->gid));
    PB_PUSH(account->groups, account->gid);
    return user.count && !*group_name ? add_memberships(stack, user.items[NAME], account) : 0;
}

/* Docker ignores a name that the image lacks, so `*id` is left unchanged. */
static int find_or_warn(const pb_strings *stack, const char *file, const char *name,
                        pb_strings *fields, uint32_t *id)
{
    if (pb_only(name, PB_DIGITS))
        return find_line(&(pb_strings){0}, file, name, fields, id);
    uint32_t found;
    if (find_line(stack, file, name, fields, &found) == 0)
        *id = found;
    else
        pb_warn("the image's %s has no \"%s\", so the id %u takes its place", file, name, *id);
    pb_error_clear();
    return 0;
}

int pb_account_find_owner(const pb_strings *stack, const char *text, pb_account *account)
{
    PB_AUTO_FREE char *name = pb_copy_n(text, strcspn(text, ":"));
    PB_AUTO(pb_strings) user = {0};
    PB_AUTO(pb_strings) group = {0};
    PB_TRY(find_or_warn(stack, "/etc/passwd", *name ? name : "0", &user, &account->uid));
    account->gid = user.count ? strtoul(user.items[GROUP_OR_MEMBERS], NULL, 10) : account->uid;
    const char *rest = text + strlen(name);
    return *rest && rest[1] ? find_or_warn(stack, "/etc/group", rest + 1, &group, &account->gid)
                            : 0;
}

bool pb_owner_has_names(const char *text)
{
    PB_AUTO(pb_strings) parts = pb_split(text, ":");
    PB_EACH (part, parts)
        if (!pb_only(*part, PB_DIGITS) && !pb_equal(*part, "root"))
            return true;
    return false;
}

void pb_account_release(pb_account *account)
{
    free(account->groups.items);
    free(account->home);
    *account = (pb_account){0};
}
