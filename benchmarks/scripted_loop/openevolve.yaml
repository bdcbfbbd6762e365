language: verilog
file_suffix: .v
diff_based_evolution: false
max_code_length: 1000000
log_level: WARNING
llm:
  api_base: "{url}"
  api_key: none
  retries: 0
  models:
    - name: recorded
evaluator:
  cascade_evaluation: false
  max_retries: 0
  timeout: 3600
  parallel_evaluations: 2
