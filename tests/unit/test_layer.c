/* libarchive, which shares no code with our writer, reads back what it writes. */
#include "testing.h"

#include "oci/codec.h"
#include "oci/compressor.h"
#include "oci/tar.h"
#include "source/unpack.h"

#include <archive_entry.h>

static pb_buffer sample(size_t size)
{
    pb_buffer data = {0};
    for (uint64_t seed = 4; data.size < size;) {
        uint32_t word = next_random(&seed);
        /* Stretches of noise alternate with stretches that compress. */
        word &= data.size >> 18 & 1 ? UINT32_MAX : 0x0301;
        pb_buffer_add(&data, &word, PB_MIN(sizeof word, size - data.size));
    }
    return data;
}

static pb_layer compress(const pb_buffer *data, pb_compression compression, int threads)
{
    PB_AUTO_CLOSE int fd = pb_file_open("blob", O_WRONLY | O_CREAT | O_TRUNC);
    PB_OWNED(pb_compressor) *compressor = pb_compressor_new(fd, compression, threads);
    uint64_t seed = threads;
    for (size_t done = 0, part; done < data->size; done += part) {
        size_t wanted = next_random(&seed) % 900000;
        part = PB_MIN(wanted, data->size - done);
        assert_ok(pb_compressor_write(compressor, data->data + done, part));
    }
    pb_layer layer;
    assert_ok(pb_compressor_finish(compressor, &layer));
    return layer;
}

static void assert_blob_holds(const pb_buffer *data)
{
    PB_OWNED(pb_archive) *archive = archive_read_new();
    archive_read_support_filter_all(archive);
    archive_read_support_format_raw(archive);
    assert_int_equal(archive_read_open_filename(archive, "blob", 1 << 16), ARCHIVE_OK);
    struct archive_entry *entry;
    assert_int_equal(archive_read_next_header(archive, &entry), ARCHIVE_OK);
    PB_AUTO_FREE char *content = pb_alloc(data->size + 1);
    assert_int_equal(archive_read_data(archive, content, data->size + 1), data->size);
    assert_memory_equal(content, data->data, data->size);
}

TEST(any_number_of_threads_gives_the_same_bytes)
{
    const size_t sizes[] = {1, 16, 17, PB_CHUNK_SIZE, PB_CHUNK_SIZE + 1, 9 * PB_CHUNK_SIZE - 1};
    for (size_t i = 0; i < 2 * PB_COUNT(sizes); i++) {
        PB_AUTO(pb_buffer) data = sample(sizes[i / 2]);
        pb_compression compression = i % 2 ? PB_ZSTD : PB_GZIP;
        pb_layer alone = compress(&data, compression, 1);
        assert_string_equal(compress(&data, compression, 3).digest.text, alone.digest.text);
        assert_string_equal(compress(&data, compression, 64).digest.text, alone.digest.text);
        assert_string_equal(alone.diff_id.text, pb_digest_of(data.data, data.size).text);
        pb_digest stored;
        assert_ok(pb_digest_of_file("blob", &stored));
        assert_string_equal(stored.text, alone.digest.text);
        assert_blob_holds(&data);
    }
}

TEST(a_full_disk_fails_the_layer)
{
    PB_AUTO_CLOSE int fd = pb_file_open("/dev/full", O_WRONLY);
    PB_OWNED(pb_compressor) *compressor = pb_compressor_new(fd, PB_GZIP, 2);
    assert_ok(pb_compressor_write(compressor, "x", 1));
    assert_fails(pb_compressor_finish(compressor, &(pb_layer){0}), "No space left");
}

static void assert_header_reads_back(const pb_tar_entry *written)
{
    PB_AUTO(pb_buffer) header = {0};
    pb_tar_add_header(&header, written);
    PB_OWNED(pb_archive) *archive = archive_read_new();
    archive_read_support_format_tar(archive);
    assert_int_equal(archive_read_open_memory(archive, header.data, header.size), ARCHIVE_OK);
    struct archive_entry *entry;
    assert_int_equal(archive_read_next_header(archive, &entry), ARCHIVE_OK);
    assert_string_equal(archive_entry_pathname(entry), written->path);
    assert_string_equal(archive_entry_symlink(entry) ?: "", written->link ?: "");
    assert_int_equal(archive_entry_size(entry), written->size);
    assert_int_equal(archive_entry_uid(entry), written->uid);
}

/* A pax record counts the digits of its own length, which gains one at 1000. */
TEST(names_of_every_length_survive)
{
    char name[1100] = "";
    for (size_t length = 1; length < sizeof name; length++) {
        name[length - 1] = length % 50 == 49 ? '.' : 'n';
        assert_header_reads_back(&(pb_tar_entry){name, name, SYMTYPE});
    }
}

TEST(sizes_and_owners_past_ustar_survive)
{
    for (int step = -1; step <= 1; step++)
        assert_header_reads_back(&(pb_tar_entry){"big", .type = REGTYPE, .uid = (1 << 21) + step,
                                                 .size = (8LL << 30) + step});
}

/* Users' digests rest on these bytes. A change here needs a new PB_KEY_FORMAT, and a reason. */
TEST(the_bytes_of_a_header_stay_as_released)
{
    PB_AUTO(pb_buffer) data = {0};
    pb_tar_add_header(&data, &(pb_tar_entry){"a", .type = DIRTYPE, 0755, 1, 1 << 21, .time = 3});
    assert_string_equal(pb_digest_of(data.data, data.size).text,
                        "sha256:78df9137420d02e2b1933662b09d61adcbe5a39024a051b1fe4f1936df849dd8");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(any_number_of_threads_gives_the_same_bytes),
        cmocka_unit_test(a_full_disk_fails_the_layer),
        cmocka_unit_test(names_of_every_length_survive),
        cmocka_unit_test(sizes_and_owners_past_ustar_survive),
        cmocka_unit_test(the_bytes_of_a_header_stay_as_released),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
