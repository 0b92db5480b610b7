# The suite and its dependencies in one image, for a TestRun that has no `source`.
ARG BASE_IMAGE=mcr.microsoft.com/playwright:v1.66.1-noble
FROM ${BASE_IMAGE}
WORKDIR /suite
COPY package.json package-lock.json ./
RUN npm ci --cache /tmp/npm && rm -rf /tmp/npm
COPY *.js index.html ./
