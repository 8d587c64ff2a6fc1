#include "testing.h"

#include "core/process.h"
#include "source/url.h"

TEST(a_quoted_word_reaches_the_shell_unchanged)
{
    static const char alphabet[] = "ab '\"\\$`!*?~#&|;<>(){}[]=\n\t\xc3\xa9\xff-";
    uint64_t seed = 1;
    PB_AUTO(pb_buffer) script = {0};
    PB_AUTO(pb_buffer) expected = {0};
    for (int round = 0; round < 500; round++) {
        char word[12] = "";
        for (size_t i = next_random(&seed) % sizeof word; i--;)
            word[i] = alphabet[next_random(&seed) % (sizeof alphabet - 1)];
        PB_AUTO_FREE char *quoted = pb_shell_quote(word);
        pb_buffer_printf(&script, "printf '<%%s>' %s\n", quoted);
        pb_buffer_printf(&expected, "<%s>", word);
    }
    PB_AUTO(pb_buffer) output = {0};
    pb_command shell = {PB_ARGV("sh"), .input = script.data, .output = &output};
    assert_int_equal(pb_process_run(&shell), 0);
    assert_string_equal(output.data, expected.data);
}

static const char *nearest(const char *word)
{
    pb_suggestion suggestion = {.word = word};
    pb_suggestion_offer(&suggestion, "patches");
    pb_suggestion_offer(&suggestion, "packages");
    pb_suggestion_offer(&suggestion, "to");
    return suggestion.best ?: "nothing";
}

TEST(only_a_near_word_is_suggested)
{
    assert_string_equal(nearest("pakages"), "packages");
    assert_string_equal(nearest("PATCH"), "patches");
    assert_string_equal(nearest("at"), "nothing");
    assert_string_equal(nearest("dependencies"), "nothing");
}

TEST(a_variable_is_found_by_its_whole_name)
{
    PB_AUTO(pb_strings) env = pb_split("AB=1 A=2", " ");
    pb_env_set(&env, "A", "x=y");
    pb_env_set(&env, "ABC", "");
    assert_made(pb_strings_join(&env, " "), "AB=1 A=x=y ABC=");
    assert_null(pb_env_get(&env, "B"));
    assert_null(env.items[env.count]);
}

TEST(an_inner_path_cannot_climb)
{
    assert_made(pb_path_inside("//a/./b/"), "a/b");
    assert_made(pb_path_inside("a/..b"), "a/..b");
    assert_null(pb_path_inside("a/../b"));
    assert_true(pb_path_within("a/b", "a"));
    assert_false(pb_path_within("ab", "a"));
}

TEST(passwords_leave_urls)
{
    assert_made(pb_url_redact("https://me:p@ss@host/a@b"), "https://host/a@b");
    assert_made(pb_url_redact("ssh://git@host/a"), "ssh://git@host/a");
    assert_made(pb_url_redact_words("Get http://t@one, 'HTTPS://u:p@two/x' me@three"),
                "Get http://one, 'HTTPS://two/x' me@three");
}

TEST(a_login_stays_with_its_host)
{
    const char *configured = "https://me:secret@host/simple";
    assert_made(pb_url_with_login("https://host/a.whl", configured),
                "https://me:secret@host/a.whl");
    assert_null(pb_url_with_login("https://host.other/a.whl", configured));
    assert_null(pb_url_with_login("https://host:8443/a.whl", configured));
    assert_null(pb_url_with_login("http://host/a.whl", configured));
}

TEST(a_file_name_from_a_url_is_one_name)
{
    assert_made(pb_url_file_name("https://host/a/b%2Bc.tar?x=/y#z"), "b+c.tar");
    PB_AUTO_FREE char *name = pb_url_file_name("https://host/..%2F..%2Fx");
    assert_null(strchr(name, '/'));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_quoted_word_reaches_the_shell_unchanged),
        cmocka_unit_test(only_a_near_word_is_suggested),
        cmocka_unit_test(a_variable_is_found_by_its_whole_name),
        cmocka_unit_test(an_inner_path_cannot_climb),
        cmocka_unit_test(passwords_leave_urls),
        cmocka_unit_test(a_login_stays_with_its_host),
        cmocka_unit_test(a_file_name_from_a_url_is_one_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
