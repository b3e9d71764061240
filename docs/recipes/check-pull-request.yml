# Checks a pull request's plan against the database that github-actions.yml keeps, and needs the same repository variables.
# PLAN_ROLE is the role that makes your plans. It must also read TFHIST_BUCKET, the state's versions and CloudTrail.
name: check the plan
on: pull_request
permissions:
  contents: read
  id-token: write
  pull-requests: write
env:
  BUCKET: ${{ vars.TFHIST_BUCKET }}
jobs:
  check:
    runs-on: ubuntu-latest
    defaults:
      run:
        shell: bash
        working-directory: infra
    steps:
      - uses: actions/checkout@v4
      - uses: hashicorp/setup-terraform@v3
        with:
          terraform_wrapper: false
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
          role-to-assume: ${{ vars.PLAN_ROLE }}
          aws-region: us-east-1
      - name: Plan
        run: |
          terraform init -input=false
          terraform plan -input=false -out=tfplan
      - name: Bring a copy of the database up to date
        run: |
          aws s3 sync "s3://$BUCKET" . --exclude '*' --include tfhist.db
          tfhist investigate . --quiet --since 1d > /dev/null
      - name: Check
        env:
          COMMIT: ${{ github.event.pull_request.head.sha }}
        run: terraform show -json tfplan | tfhist check - --commit "$COMMIT" --format markdown > comment.md
      - name: Comment if there is a risk
        if: ${{ failure() }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: if [ -s comment.md ]; then gh pr comment "$NUMBER" --body-file comment.md; fi
