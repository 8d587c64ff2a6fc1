#include "testing.h"

#include "core/file.h"
#include "source/docker_patterns.h"

static int compile(const char *words, pb_docker_patterns **result)
{
    PB_AUTO(pb_strings) patterns = pb_split(words, " ");
    return pb_docker_patterns_compile(&patterns, result);
}

static void assert_matches(const char *words, const char *matched, const char *others)
{
    PB_OWNED(pb_docker_patterns) *patterns = NULL;
    assert_ok(compile(words, &patterns));
    for (int expected = 0; expected < 2; expected++) {
        PB_AUTO(pb_strings) paths = pb_split(expected ? matched : others, " ");
        PB_EACH (path, paths)
            if (pb_docker_patterns_match(patterns, *path) != expected)
                fail_msg("%s gives %d for %s", words, !expected, *path);
    }
}

TEST(wildcards_stay_in_their_folder)
{
    assert_matches("*.o ./b/../t?p/", "a.o .o a.o/b täp tmp/a/b", "a/a.o a.oo t/p");
    assert_matches("[a-c][^0-9] [!x] \\*\\[ a+(b)", "bx ! x *[ a+(b)", "b1 dx y z[ aab");
    assert_matches("[[:upper:]]\\d", "A1", "a1 Ad");
}

TEST(two_stars_cross_folders)
{
    assert_matches("**/a", "a b/a b/c/a/d", "ba b/ab");
    assert_matches("a/**/b", "a/b a/x/y/b", "a/xb b");
    assert_matches("a/**", "a/b a/b/c", "a ab");
    assert_matches("**.o", "a.o b/a.o", "a.c");
    assert_matches("a**b", "ab a/b ax/b", "axb");
    assert_matches(
        "**/**/**/**/**/**/**/**/*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*b", "a/aaaaaaaaaaaaaaaaab",
        "b/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa");
}

TEST(the_last_pattern_wins)
{
    assert_matches("* !src src/*.o", "a src/a.o", "src src/a.c");
    assert_matches("a !a/b/keep", "a a/b a/b/c", "a/b/keep a/b/keep/c");
    /* The exception changes nothing for the folder, so it does not reach the file. */
    assert_matches("**/*.log !keep", "keep/a.log", "keep");
    PB_OWNED(pb_docker_patterns) *patterns = NULL;
    assert_ok(compile("* !a/*/keep", &patterns));
    assert_true(pb_docker_patterns_may_reinclude(patterns, "a/b"));
    assert_false(pb_docker_patterns_may_reinclude(patterns, "a/b/c"));
    assert_false(pb_docker_patterns_may_reinclude(patterns, "ab"));
}

TEST(malformed_patterns_are_refused)
{
    pb_docker_patterns *patterns = NULL;
    assert_fails(compile("a !", &patterns), "names nothing");
    assert_fails(compile("[a", &patterns), "has no ]");
    assert_fails(compile("a\\", &patterns), "ends in a backslash");
    assert_fails(compile("**\\obj", &patterns), "write / between folders");
    assert_fails(pb_docker_name_match("[a-]", "a"), "between brackets");
}

TEST(a_name_has_no_deep_wildcard)
{
    assert_int_equal(pb_docker_name_match("a**[^x]\\d", "abcd"), 1);
    assert_int_equal(pb_docker_name_match("**", "a/b"), 0);
    assert_int_equal(pb_docker_name_match("a", "ab"), 0);
    assert_int_equal(pb_docker_name_match("*", ".a"), 1);
}

TEST(an_ignore_file_is_normalised)
{
    PB_AUTO(pb_strings) patterns = {0};
    assert_ok(pb_dockerignore_read("absent", &patterns));
    assert_ok(pb_file_put(".", "ignore", "\xef\xbb\xbf# no\r\n /a//b/ \r\n\r\n! /../c\n #d\n../e"));
    assert_ok(pb_dockerignore_read("ignore", &patterns));
    assert_made(pb_strings_join(&patterns, "|"), "a/b|!c|#d|../e");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wildcards_stay_in_their_folder),
        cmocka_unit_test(two_stars_cross_folders),
        cmocka_unit_test(the_last_pattern_wins),
        cmocka_unit_test(malformed_patterns_are_refused),
        cmocka_unit_test(a_name_has_no_deep_wildcard),
        IN_FOLDER(an_ignore_file_is_normalised),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
