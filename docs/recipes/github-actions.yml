# Needs tfhist.toml in the repository, the secret TFHIST_SLACK_URL, and these repository variables:
#   TFHIST_ARCHIVE, TFHIST_SHA256  the URL of a release archive, and its checksum
#   TFHIST_BUCKET                  a bucket of its own for the database
#   TFHIST_ROLE                    a role that reads the states and CloudTrail, and reads, writes and lists that bucket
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
  BUCKET: ${{ vars.TFHIST_BUCKET }}
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - name: Install tfhist
        env:
          ARCHIVE: ${{ vars.TFHIST_ARCHIVE }}
          SHA256: ${{ vars.TFHIST_SHA256 }}
        run: |
          cd "$RUNNER_TEMP"
          curl -fsSL -o tfhist.tar.gz "$ARCHIVE"
          echo "$SHA256  tfhist.tar.gz" | sha256sum --check
          mkdir tfhist
          tar -xzf tfhist.tar.gz -C tfhist --strip-components=1
          echo "$RUNNER_TEMP/tfhist" >> "$GITHUB_PATH"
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
      # The database remembers what was sent, so this comes before it is kept.
      - name: Notify
        if: ${{ !cancelled() && steps.restore.outcome == 'success' }}
        env:
          TFHIST_SLACK_URL: ${{ secrets.TFHIST_SLACK_URL }}
        run: tfhist notify
      - name: Keep the database
        if: ${{ !cancelled() && steps.restore.outcome == 'success' }}
        run: |
          tfhist backup copy.db
          aws s3 cp copy.db "s3://$BUCKET/tfhist.db"
      - name: Write the summary
        if: ${{ !cancelled() && steps.restore.outcome == 'success' }}
        run: tfhist status --format markdown >> "$GITHUB_STEP_SUMMARY"
