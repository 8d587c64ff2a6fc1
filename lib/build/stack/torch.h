/* Asks the image's python3 about its PyTorch, in a sandbox. The caller frees the result. */
#pragma once

#include "build/context.h"

/* Sets `*torch` to a new object, or to NULL if python3 finds none. Paths have no symlinks.
 *   version, hip, cuda  as torch.version has them
 *   module, site        its __init__.py, and the folder that holds the package
 *   distribution        the version in its metadata's name
 *   libraries           the folders of the libraries that it and its wheels bring
 *   loaded              the libraries that the import has loaded
 *   archs               those that it was configured for, if it says
 *   fault               why the import fails */
int pb_torch_inspect(pb_step *step, const pb_strings *stack, json_t **torch);
