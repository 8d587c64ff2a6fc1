/* One layer with the files of some wheels. Its key has only those wheels and the interpreter's
 * layout, so it serves every list, recipe and base that has them. */
#pragma once

#include "build/packages/packages.h"

/* `wheels` are entries of the pin of `whole`, and `layout` is what python/pb_layout.py gives. In
 * place of a layer, the record may say why the wheels are `unfit`. */
pb_step *pb_wheel_part_new(pb_step *whole, const char *name, json_t *wheels, json_t *layout);
const json_t *pb_wheel_part_wheels(const pb_step *part);
