hook: 1
about: REBUILD_<COMPONENT>=1 builds a component of the image again, once per node
when: rebuild.asked
timeout: 4h
steps:
  - do: rebuild
