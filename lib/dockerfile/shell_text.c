#include "dockerfile/shell_text.h"

#include "core/path.h"

#include <ctype.h>

enum { DEPTH_LIMIT = 32 };

/* Skips the next character, escape, or quoted or bracketed text. */
static const char *skip_unit(const char *at, int depth)
{
    if (*at == '\\')
        return at + 1 + (at[1] != '\0');
    const char *opening = "'\"`({", *kind = strchr(opening, *at);
    if (!kind || depth > DEPTH_LIMIT)
        return at + 1;
    char closing = "'\"`)}"[kind - opening];
    for (at++; *at && *at != closing;)
        at = closing == '\'' || (closing == '"' && !strchr("\\`", *at) && at[-1] != '$')
                 ? at + 1
                 : skip_unit(at, depth + 1);
    return at + (*at != '\0');
}

static pb_strings split_words(const char *text)
{
    pb_strings words = {0};
    while (*(text += strspn(text, " \t\n"))) {
        const char *start = text;
        while (*text && !isspace((unsigned char)*text))
            text = strchr("({", *text) && (text == start || text[-1] != '$') ? text + 1
                                                                             : skip_unit(text, 0);
        pb_strings_take(&words, pb_copy_n(start, text - start));
        text += *text != '\0';
    }
    return words;
}

pb_strings pb_commands_split(const char *text)
{
    pb_strings commands = {0};
    while (*(text += strspn(text, " \t"))) {
        const char *start = text;
        while (*text && *text != ';' && !pb_after(text, "&&"))
            text = *text == '#' && (text == start || text[-1] == ' ') ? strchr(text, '\0')
                                                                      : skip_unit(text, 0);
        text += strspn(text, ";&");
        pb_strings_take(&commands, pb_copy_n(start, text - start));
    }
    return commands;
}

pb_strings pb_command_words(const char *command)
{
    size_t length = strlen(command);
    length -= pb_ends_with(command, "&&") ? 2 : pb_ends_with(command, ";");
    PB_AUTO_FREE char *text = pb_copy_n(command, length);
    return split_words(text);
}

bool pb_word_is_plain(const char *word, pb_strings *variables, bool *is_split)
{
    char quote = 0;
    for (const char *at = word; *at;) {
        char c = *at++;
        if (quote ? c == quote : c == '"' || c == '\'') {
            quote = (char)(quote ? 0 : c);
        } else if (quote == '\'') {
            continue;
        } else if (c == '\\' && *at && *at != '`') {
            at++;
        } else if (c == '$') {
            bool has_brace = *at == '{';
            const char *name = at + has_brace;
            at = name + strspn(name, PB_ALNUM "_");
            if (at == name || (has_brace && *at != '}'))
                return false;
            pb_strings_take(variables, pb_copy_n(name, at - name));
            at += has_brace;
            *is_split |= !quote;
        } else if (strchr(quote ? "`" : "`|&;<>(){}*?[~#", c)) {
            return false;
        }
    }
    return !quote;
}

bool pb_is_among(const char *word, const char *names)
{
    size_t length = strlen(word);
    for (const char *at = names; length && (at = strstr(at, word)); at++)
        if ((at == names || at[-1] == ' ') && (!at[length] || at[length] == ' '))
            return !strchr(word, ' ');
    return false;
}

bool pb_script_mentions(const char *script, const char *names)
{
    PB_AUTO(pb_strings) words = pb_split(script, " \t\n;&|()`\"'");
    PB_EACH (word, words)
        if (pb_is_among(pb_path_name(*word), names))
            return true;
    return false;
}

static bool is_in_name(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

bool pb_script_has_name(const char *script, const char *name)
{
    for (const char *at = script; *name && (at = strstr(at, name)); at++)
        if ((at == script || !is_in_name(at[-1])) && !is_in_name(at[strlen(name)]))
            return true;
    return false;
}

/* Quotes are ignored, which can only make more of the text count as commands. */
bool pb_script_is_offline(const char *script)
{
    static const char keywords[] = "! { } do done elif else exec fi if then until while";
    static const char programs[] =
        ": [ addgroup adduser basename cat cd chgrp chmod chown cp cut dirname echo exit export "
        "false for grep groupadd gunzip gzip head id install ldconfig ln ls mkdir mv printf pwd "
        "readlink rm rmdir sed set sha256sum sort stat tail tar tee test touch tr true umask uname "
        "unset unzip update-alternatives useradd usermod wc whoami xz";
    if (strstr(script, "/dev/tcp") || strstr(script, "/dev/udp"))
        return false;
    PB_AUTO(pb_strings) commands = pb_split(script, ";&|(`\n");
    PB_EACH (command, commands) {
        PB_AUTO(pb_strings) words = pb_split(*command, " \t)");
        PB_EACH (word, words) {
            if (pb_is_among(*word, keywords) || (*word)[strspn(*word, PB_ALNUM "_")] == '=')
                continue;
            /* A lone number is what is left of 2>&1. */
            if (!pb_is_among(*word, programs) && (words.count > 1 || !pb_only(*word, PB_DIGITS)))
                return false;
            break;
        }
    }
    return true;
}
