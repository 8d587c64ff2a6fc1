#include "build/fields.h"

const pb_field pb_field_artifact_code = {"artifact_code", JSON_ARRAY};
const pb_field pb_field_artifacts = {"artifacts", JSON_OBJECT};
const pb_field pb_field_device_code = {"device_code", JSON_ARRAY};
const pb_field pb_field_dpkg = {"dpkg", JSON_OBJECT, PB_BESIDE_LAYER_IN_ID};
const pb_field pb_field_driver = {"driver", JSON_STRING};
const pb_field pb_field_failed_as = {"failed_as", JSON_STRING};
const pb_field pb_field_foreign = {"foreign", JSON_ARRAY};
const pb_field pb_field_guess = {"guess", JSON_TRUE};
const pb_field pb_field_installed = {"installed", JSON_OBJECT, PB_WHOLE_ID};
const pb_field pb_field_left_out = {"left_out", JSON_ARRAY};
const pb_field pb_field_libraries = {"libraries", JSON_OBJECT};
const pb_field pb_field_python = {"python", JSON_TRUE};
const pb_field pb_field_python_faults = {"python_faults", JSON_ARRAY};
const pb_field pb_field_pruned = {"pruned", JSON_OBJECT};
const pb_field pb_field_released_id = {"released_id", JSON_STRING};
const pb_field pb_field_stack = {"stack", JSON_STRING, PB_WHOLE_ID};
const pb_field pb_field_suites = {"suites", JSON_OBJECT};
const pb_field pb_field_survey = {"survey", JSON_OBJECT};
const pb_field pb_field_time = {"time", JSON_INTEGER};
const pb_field pb_field_unfit = {"unfit", JSON_STRING};
const pb_field pb_field_wheel_size = {"wheel_size", JSON_INTEGER};

const pb_field *const pb_fields[] = {&pb_field_artifact_code, &pb_field_artifacts,
                                     &pb_field_device_code,   &pb_field_dpkg,
                                     &pb_field_driver,        &pb_field_failed_as,
                                     &pb_field_foreign,       &pb_field_guess,
                                     &pb_field_installed,     &pb_field_left_out,
                                     &pb_field_libraries,     &pb_field_python,
                                     &pb_field_python_faults, &pb_field_pruned,
                                     &pb_field_released_id,   &pb_field_stack,
                                     &pb_field_suites,        &pb_field_survey,
                                     &pb_field_time,          &pb_field_unfit,
                                     &pb_field_wheel_size,    NULL};
