/* Quick checks of what a sandbox needs from the host. A failure says how to fix the host. */
#pragma once

int pb_sandbox_require_namespaces(void);
int pb_sandbox_require_storage(const char *work_dir);
/* Checks both of those, or else what a chroot needs. */
int pb_sandbox_require(const char *work_dir);
