// The client protocols: where a case is posted, its body, and what a reply or one event of a stream says.

const MAX_TOKENS = 4096;

export const CLIENTS = {
  chat: {
    path: "/chat/completions",
    body({ messages, tools, image, stream }, model) {
      const picture = image && { type: "image_url", image_url: { url: `data:image/png;base64,${image}` } };
      return {
        model,
        messages: picture ? [{ role: "user", content: [picture] }, ...messages] : messages,
        tools: tools?.map((tool) => ({ type: "function", function: tool })),
        max_completion_tokens: MAX_TOKENS,
        ...(stream && { stream, stream_options: { include_usage: true } }),
      };
    },
    read: ({ choices, usage }) => ({
      text: (choices[0]?.message ?? choices[0]?.delta)?.content,
      outputTokens: usage?.completion_tokens,
    }),
  },
  anthropic: {
    path: "/messages",
    body: ({ messages, stream }, model) => ({ model, messages, stream, max_tokens: MAX_TOKENS }),
    read: ({ content, delta, usage }) => ({
      text: (content?.[0] ?? delta)?.text,
      outputTokens: usage?.output_tokens,
    }),
  },
  responses: {
    path: "/responses",
    body: ({ messages, stream }, model) => ({
      model,
      input: messages,
      stream,
      max_output_tokens: MAX_TOKENS,
    }),
    read: ({ output, delta, usage, response }) => ({
      text: output?.[0].content[0].text ?? delta,
      outputTokens: (usage ?? response?.usage)?.output_tokens,
    }),
  },
  embeddings: {
    path: "/embeddings",
    body: ({ texts }, model) => ({ model, input: texts }),
    read: ({ data }) => ({ vectors: data.map(({ embedding }) => embedding) }),
  },
};
