- id: gatekeeper-lint
  name: Lint data contracts
  description: Reports every fault in ODCS contracts, with its place and a fix.
  entry: gatekeeper lint
  language: python
  files: \.odcs\.(ya?ml|json)$
  require_serial: true
