/*
 * The typed fields of a step's cache entry. Their names are stored on disk, so they never change.
 */
#pragma once

#include "solve/record.h"

extern const pb_field pb_field_artifact_code; /* as device_code, for the declared artifacts */
extern const pb_field pb_field_artifacts;     /* the layer of each artifact, by name */
extern const pb_field pb_field_device_code;   /* the files that hold some; see gpu/device_code.h */
extern const pb_field pb_field_dpkg;          /* the changes to dpkg's status, by package */
extern const pb_field pb_field_driver;    /* a library of the host's driver that the layer holds */
extern const pb_field pb_field_failed_as; /* the digest of a failed test's summary */
extern const pb_field pb_field_foreign;   /* the paths of code for another CPU */
extern const pb_field pb_field_guess;     /* `files` was packed without seeing the base */
extern const pb_field pb_field_installed; /* what was installed on a host, which has no layer */
extern const pb_field pb_field_left_out;  /* paths that the layer dropped, to warn of */
extern const pb_field pb_field_libraries; /* the shared libraries that its files need */
extern const pb_field pb_field_python;    /* it changed Python's packages */
extern const pb_field pb_field_python_faults; /* what `pip check` found */
extern const pb_field
    pb_field_pruned; /* by path: the "bytes" dropped, its "package", and if it is "useless" */
extern const pb_field pb_field_released_id; /* of the first release's result with the same files */
extern const pb_field pb_field_stack;      /* the key of a stage, which is a stack of other steps */
extern const pb_field pb_field_suites;     /* a test's results */
extern const pb_field pb_field_survey;     /* see stack/survey.h */
extern const pb_field pb_field_time;       /* the newest mtime in a Dockerfile's layer */
extern const pb_field pb_field_unfit;      /* why a part's wheels are left to pip */
extern const pb_field pb_field_wheel_size; /* of the only wheel of a part */

/* All fields, ending with NULL. */
extern const pb_field *const pb_fields[];
