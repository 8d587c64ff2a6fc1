#include "testing.h"

#include "oci/location.h"

static char *parts_of(const char *base)
{
    PB_OWNED(pb_pool) *pool = pb_pool_new();
    pb_location at;
    if (pb_location_parse_base(pool, base, "dir", &at) < 0)
        return pb_copy(pb_error_message());
    return pb_format("%s %s %s", at.host ?: "-", at.repository ?: at.path, at.tag ?: "-");
}

TEST(references_follow_dockers_rules)
{
    assert_made(parts_of("ubuntu"), "docker.io library/ubuntu -");
    assert_made(parts_of("rocm/pytorch:6.4"), "docker.io rocm/pytorch 6.4");
    assert_made(parts_of("localhost/a"), "localhost a -");
    assert_made(parts_of("host:5000/a/b:v1"), "host:5000 a/b v1");
    assert_made(parts_of("[::1]:5000/a"), "[::1]:5000 a -");
    assert_made(parts_of("docker://debian:12"), "docker.io library/debian 12");
}

TEST(a_path_is_relative_to_the_recipe)
{
    assert_made(parts_of("oci:base/:v1"), "- dir/base v1");
    assert_made(parts_of("docker-archive:/a.tar:name:tag"), "- /a.tar name:tag");
    assert_made(parts_of("rootfs:a:b.tar"), "- dir/a:b.tar -");
    assert_made(parts_of("debian:forky"), "- forky -");
}

static int parse_output(const char *text)
{
    PB_OWNED(pb_pool) *pool = pb_pool_new();
    return pb_location_parse_output(pool, text, &(pb_location){0});
}

TEST(local_is_a_folder_only_as_an_output)
{
    PB_OWNED(pb_pool) *pool = pb_pool_new();
    pb_location at;
    assert_int_equal(pb_location_parse_output(pool, "local:/out:1/", &at), 0);
    assert_int_equal(at.kind, PB_AT_FOLDER);
    assert_string_equal(at.path, "/out:1");
    assert_fails(parse_output("local:"), "needs a folder");
    assert_made(parts_of("local:5000/app"), "local:5000 app -");
}

TEST(a_wrong_output_is_refused)
{
    assert_fails(parse_output("image.tar"), "is not an output");
    assert_fails(parse_output("oci:"), "needs a path");
    assert_fails(parse_output("docker://host.example/Upper"), "lower case");
    assert_fails(parse_output("docker://host.example/a/../b"), "not an image's name");
    assert_fails(parse_output("docker://me:secret@host.example/a"), "credentials go in");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(references_follow_dockers_rules),
        cmocka_unit_test(a_path_is_relative_to_the_recipe),
        cmocka_unit_test(local_is_a_folder_only_as_an_output),
        cmocka_unit_test(a_wrong_output_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
