# catdrift in Beam YAML: write a line for each alarm to alarms.txt. It needs apache-beam[yaml].
#
#   python -m apache_beam.yaml.main --yaml_pipeline_file=examples/alarms.yaml \
#     --runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner

providers:
  - type: python
    config: {}
    transforms:
      ClusterRecords: catdrift.transforms.for_yaml.cluster_records

pipeline:
  transforms:
    - type: ReadFromParquet
      name: Orders
      config:
        path: orders.parquet
    - type: ClusterRecords
      input: Orders
      config:
        time: time
        window: 1d
        columns: [city, device, payment, outcome]
    - type: Filter
      input: ClusterRecords.windows
      config:
        language: python
        keep: alarm
    - type: MapToFields
      input: Filter
      config:
        language: python
        fields:
          line:
            expression: window_start.to_rfc3339() + " " + summary
            output_type: string
    - type: WriteToText
      input: MapToFields
      config:
        path: alarms.txt
