# Copy to .gitlab-ci.yml, or include it, then set these CI/CD variables:
#   CONTRACT_TOOL_SOURCE      Gatekeeper's repository, as git+https://HOST/PATH.git@COMMIT
#   GATEKEEPER_REGISTRY_URL   the schema registry (protected and masked)
# and, if you have them:
#   READ_ONLY_REGISTRY_URL          the registry with a login that can only read, for merge requests (masked)
#   PRODUCTS                        a folder of data products, to name those that a change breaks
#   GATEKEEPER_BOOTSTRAP_SERVERS    a cluster, to name consumer groups and check retirements
# Also add an hourly pipeline schedule for the default branch. It publishes a major's schema once its notice has ended.
.gatekeeper:
  image: python:3.12
  before_script:
    - pip install "${CONTRACT_TOOL_SOURCE:?set this CI/CD variable}"

check-contracts:
  extends: .gatekeeper
  stage: test
  variables:
    GIT_DEPTH: "0" # The comparison needs the commit that the branch started from.
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      changes: [contracts/**/*]
  script:
    - gatekeeper lint contracts
    - |
      gatekeeper diff contracts --against "git:$CI_MERGE_REQUEST_DIFF_BASE_SHA" ${PRODUCTS:+--products "$PRODUCTS"} \
        --format markdown >contract-changes.md || [ $? = 1 ]
    - gatekeeper diff contracts --against "git:$CI_MERGE_REQUEST_DIFF_BASE_SHA" ${PRODUCTS:+--products "$PRODUCTS"}
    - |
      if [ -n "$READ_ONLY_REGISTRY_URL" ]; then
        GATEKEEPER_REGISTRY_URL=$READ_ONLY_REGISTRY_URL gatekeeper register contracts ${PRODUCTS:+--products "$PRODUCTS"} --dry-run
      fi
  artifacts:
    when: always
    expose_as: Contract changes
    paths: [contract-changes.md]

register-contracts:
  extends: .gatekeeper
  stage: deploy
  resource_group: contracts-register
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      changes: [contracts/**/*]
  script:
    - gatekeeper register contracts ${PRODUCTS:+--products "$PRODUCTS"}
