# Needs tfhist.toml in the repository, and three repository variables: TFHIST_GIT (where to install tfhist from),
# TFHIST_ROLE (a role that reads the states and CloudTrail, and reads, writes and lists TFHIST_BUCKET) and TFHIST_BUCKET.
name: tfhist
on:
  schedule:
    - cron: "17 * * * *"
  workflow_dispatch:
    inputs:
      finding:
        description: A finding to acknowledge
      note:
        description: Why
concurrency: tfhist
permissions:
  actions: read
  pull-requests: read
  contents: read
  id-token: write
env:
  TFHIST_DB: tfhist.db
  TFHIST_GIT: ${{ vars.TFHIST_GIT }}
  BUCKET: ${{ vars.TFHIST_BUCKET }}
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - id: binary
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/tfhist
          key: tfhist-0.1.0
      - if: steps.binary.outputs.cache-hit != 'true'
        run: cargo install --locked --git "$TFHIST_GIT" tfhist
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.TFHIST_ROLE }}
          aws-region: us-east-1
      - name: Restore the database
        id: restore
        # Unlike cp, sync succeeds when there is none yet, and still fails on any other error.
        run: aws s3 sync "s3://$BUCKET" . --exclude '*' --include tfhist.db
      - name: Ingest the states and the evidence that tfhist.toml lists
        env:
          GH_TOKEN: ${{ github.token }}
        run: tfhist ingest
      - name: Acknowledge
        if: ${{ !cancelled() && steps.restore.outcome == 'success' && inputs.finding }}
        env:
          FINDING: ${{ inputs.finding }}
          NOTE: ${{ inputs.note }}
        run: tfhist ack "$FINDING" --note "$NOTE" --by "$GITHUB_ACTOR"
      - name: Keep the database
        if: ${{ !cancelled() && steps.restore.outcome == 'success' }}
        run: |
          tfhist backup copy.db
          aws s3 cp copy.db "s3://$BUCKET/tfhist.db"
      - name: Diagnose
        if: ${{ !cancelled() && steps.restore.outcome == 'success' }}
        run: tfhist diagnose --fail-on medium --format markdown >> "$GITHUB_STEP_SUMMARY"
