#include "fuzzing.h"

#include "frontend/dockerfile/expand.h"
#include "source/docker_patterns.h"

/* The lines serve as variables, patterns and paths, and the whole as a word. */
FUZZ(data, size)
{
    PB_AUTO_FREE char *text = pb_copy_n(data, size);
    PB_AUTO(pb_strings) lines = pb_split(text, "\n");
    PB_AUTO(pb_strings) words = {0};
    PB_AUTO_FREE char *body = NULL;
    PB_OWNED(pb_docker_patterns) *patterns = NULL;
    pb_expansion rules = {'\\', &lines};
    int status = pb_docker_patterns_compile(&lines, &patterns);
    for (size_t i = 0; patterns && i < PB_MIN(lines.count, 8); i++) {
        pb_docker_patterns_match(patterns, lines.items[i]);
        pb_docker_patterns_may_reinclude(patterns, lines.items[i]);
        pb_docker_name_match(*lines.items, lines.items[i]);
    }
    status |= pb_expand_heredoc(&rules, text, &body);
    return status | pb_expand_words(&rules, text, &words);
}
