version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
  ignore_only:
    # Users type these names in every schema, so they stay short: `ooctx.field`, `CASCADE`.
    PACKAGE_VERSION_SUFFIX:
      - proto/ooctx/options.proto
    ENUM_VALUE_PREFIX:
      - proto/ooctx/options.proto
    ENUM_ZERO_VALUE_SUFFIX:
      - proto/ooctx/options.proto
breaking:
  use:
    - FILE
