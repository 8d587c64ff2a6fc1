#include "testing.h"

#include "sandbox/stack.h"

static char *find(const char *path)
{
    PB_AUTO(pb_strings) stack = pb_split("low high", " ");
    return pb_stack_find(&stack, path, NULL);
}

TEST(the_top_copy_wins_and_folders_merge)
{
    assert_ok(pb_file_put("low", "etc/a", "") | pb_file_put("low", "etc/b", ""));
    assert_ok(pb_file_put("high", "etc/a", ""));
    assert_made(find("/etc/a"), "high/etc/a");
    assert_made(find("/etc/b"), "low/etc/b");
    assert_null(find("/etc/c"));
}

TEST(a_whiteout_or_a_file_hides_a_folder)
{
    assert_ok(pb_file_put("low", "gone/a", "") | pb_file_put("low", "covered/a", ""));
    assert_ok(pb_file_put("high", "covered", ""));
    assert_int_equal(mknod("high/gone", S_IFCHR, 0), 0);
    assert_null(find("/gone/a"));
    assert_null(find("/covered/a"));
}

TEST(a_symlink_stays_inside_the_stack)
{
    assert_ok(pb_file_put("low", "etc/passwd", "") | pb_make_directories("high"));
    assert_int_equal(symlink("/etc", "high/absolute") | symlink("../../../etc", "high/climbing") |
                         symlink("loop", "high/loop"),
                     0);
    assert_made(find("/absolute/passwd"), "low/etc/passwd");
    assert_made(find("/climbing/passwd"), "low/etc/passwd");
    assert_null(find("/loop"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(the_top_copy_wins_and_folders_merge),
        IN_FOLDER(a_whiteout_or_a_file_hides_a_folder),
        IN_FOLDER(a_symlink_stays_inside_the_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
