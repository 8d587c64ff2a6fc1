/* What a sandbox takes of the host. These are quick, and fail with the cure. */
#pragma once

int pb_sandbox_require_namespaces(void);
int pb_sandbox_require_storage(const char *work_dir);
/* Both, or what a chroot takes. */
int pb_sandbox_require(const char *work_dir);
