# The PX4 DDS bridge. docs/bridges.md lists the parameters that all bridges share.
/**:
  ros__parameters:
    fmu_namespace: /fmu
    target_fmu_namespace: /px4_1/fmu   # "": something else publishes the target
