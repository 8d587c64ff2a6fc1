/* The pin of a set of packages: {"packages": [{"name", "version", "url", "sha256"}]}. */
#pragma once

#include "build/job.h"

typedef struct {
    const char *owner;
    const json_t *list;
    pb_strings logins; /* configured URLs, whose passwords the pin leaves out */
} pb_package_files;

void pb_package_files_add(json_t *list, const char *name, const char *version, const char *url,
                          const pb_digest *digest);
/* Takes the list from `pin`, and makes each package an input of `step`. `pin_id`, which names what
 * lies below, becomes the name of that with these packages on it. */
int pb_package_files_adopt(pb_package_files *files, const json_t *pin, pb_step *step,
                           pb_digest *pin_id);
int pb_package_files_fetch(const pb_package_files *files, const pb_step *step);
/* The URL of a package, with the login that belongs to its host. */
char *pb_package_files_url(const pb_package_files *files, const char *url);
/* Puts the files into the job's own folder, and adds their paths inside it to `paths`. */
int pb_package_files_place(const pb_package_files *files, const pb_job *job, pb_strings *paths);

#define PB_PACKAGE_FOLDER PB_INSIDE "/packages"
