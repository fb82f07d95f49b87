// Each vendor's SDK behind one shape. `ask(history)` streams an answer and gives what the SDK made of it, with `next`:
// the history that hands the SDK's own message back, followed by a result for each call.
import Anthropic from "@anthropic-ai/sdk";
import { BedrockRuntimeClient, ConverseStreamCommand } from "@aws-sdk/client-bedrock-runtime";
import { GoogleGenAI } from "@google/genai";
import { NodeHttpHandler } from "@smithy/node-http-handler";
import OpenAI from "openai";

const model = "m";
const schema = { type: "object", properties: { path: { type: "string" } }, required: ["path"] };
const read = { name: "read", description: "Reads a file" };
const joined = (items, pick) => items.map((item) => pick(item) ?? "").join("");
const openai = (origin) => new OpenAI({ baseURL: `${origin}/v1`, apiKey: "key", maxRetries: 0 });

export const chat = (origin) => ({
  user: (content) => ({ role: "user", content }),
  async ask(messages) {
    const tools = [{ type: "function", function: { ...read, parameters: schema } }];
    const stream = openai(origin).chat.completions.stream({
      model,
      messages,
      tools,
      stream_options: { include_usage: true },
    });
    // Reasoning is an extension of the compatible servers, which the SDK passes on but does not join.
    let reasoning = "";
    for await (const chunk of stream) reasoning += chunk.choices[0]?.delta.reasoning_content ?? "";
    const {
      choices: [{ message, finish_reason }],
      usage,
    } = await stream.finalChatCompletion();
    const calls = message.tool_calls ?? [];
    return {
      reasoning,
      text: message.content,
      calls: calls.map((call) => [call.function.name, JSON.parse(call.function.arguments)]),
      isCut: finish_reason === "length",
      tokens: [usage.prompt_tokens, usage.prompt_tokens_details?.cached_tokens, usage.completion_tokens],
      next: [...messages, message, ...calls.map((call) => ({ role: "tool", tool_call_id: call.id, content: "x" }))],
    };
  },
});

export const responses = (origin) => ({
  user: (content) => ({ role: "user", content }),
  async ask(input) {
    const tools = [{ type: "function", ...read, parameters: schema, strict: false }];
    const request = { model, input, tools, store: false, include: ["reasoning.encrypted_content"] };
    const { output, usage, incomplete_details } = await openai(origin).responses.stream(request).finalResponse();
    const of = (type) => output.filter((item) => item.type === type);
    // The stream helper adds these two fields, which are no part of the protocol.
    const items = JSON.parse(JSON.stringify(output, (key, value) => (key.startsWith("parsed") ? undefined : value)));
    const results = of("function_call").map(({ call_id }) => ({ type: "function_call_output", call_id, output: "x" }));
    return {
      reasoning: joined(
        of("reasoning").flatMap((item) => item.summary),
        (part) => part.text,
      ),
      text: joined(
        of("message").flatMap((item) => item.content),
        (part) => part.text,
      ),
      calls: of("function_call").map((call) => [call.name, JSON.parse(call.arguments)]),
      isCut: incomplete_details?.reason === "max_output_tokens",
      tokens: [usage.input_tokens, usage.input_tokens_details.cached_tokens, usage.output_tokens],
      next: [...input, ...items, ...results],
    };
  },
});

export const anthropic = (origin) => ({
  user: (content) => ({ role: "user", content }),
  async ask(messages) {
    const client = new Anthropic({ baseURL: origin, apiKey: "key", maxRetries: 0 });
    const limits = { max_tokens: 4096, thinking: { type: "enabled", budget_tokens: 1024 } };
    const stream = client.messages.stream({ model, messages, tools: [{ ...read, input_schema: schema }], ...limits });
    const { content, usage, stop_reason } = await stream.finalMessage();
    const calls = content.filter((block) => block.type === "tool_use");
    const results = calls.map((call) => ({ type: "tool_result", tool_use_id: call.id, content: "x" }));
    return {
      reasoning: joined(content, (block) => block.thinking),
      text: joined(content, (block) => block.text),
      calls: calls.map((call) => [call.name, call.input]),
      isCut: stop_reason === "max_tokens",
      tokens: [usage.input_tokens + usage.cache_read_input_tokens, usage.cache_read_input_tokens, usage.output_tokens],
      next: [...messages, { role: "assistant", content }, { role: "user", content: results }],
    };
  },
});

export const gemini = (origin) => ({
  user: (text) => ({ role: "user", parts: [{ text }] }),
  async ask(contents) {
    const client = new GoogleGenAI({ apiKey: "key", vertexai: false, httpOptions: { baseUrl: origin } });
    const config = { tools: [{ functionDeclarations: [{ ...read, parametersJsonSchema: schema }] }] };
    const chunks = [];
    for await (const chunk of await client.models.generateContentStream({ model, contents, config }))
      chunks.push(chunk);
    const parts = chunks.flatMap((chunk) => chunk.candidates?.[0].content?.parts ?? []);
    const calls = chunks.flatMap((chunk) => chunk.functionCalls ?? []);
    const results = calls.map(({ id, name }) => ({ functionResponse: { id, name, response: { output: "x" } } }));
    const { candidates, usageMetadata: usage } = chunks.at(-1);
    if (!candidates) throw new Error("the stream ended without a candidate");
    return {
      reasoning: joined(parts, (part) => (part.thought ? part.text : "")),
      text: joined(parts, (part) => (part.thought ? "" : part.text)),
      calls: calls.map((call) => [call.name, call.args]),
      isCut: candidates[0].finishReason === "MAX_TOKENS",
      tokens: [
        usage.promptTokenCount,
        usage.cachedContentTokenCount,
        usage.candidatesTokenCount + usage.thoughtsTokenCount,
      ],
      next: [
        ...contents,
        { role: "model", parts: parts.filter((part) => part.text !== "") },
        { role: "user", parts: results },
      ],
    };
  },
});

export const converse = (origin) => ({
  user: (text) => ({ role: "user", content: [{ text }] }),
  async ask(messages) {
    const client = new BedrockRuntimeClient({
      endpoint: origin,
      region: "us-east-1",
      defaultsMode: "standard",
      credentials: { accessKeyId: "id", secretAccessKey: "key" },
      maxAttempts: 1,
      requestHandler: new NodeHttpHandler(), // The default speaks only HTTP/2.
    });
    const toolConfig = { tools: [{ toolSpec: { ...read, inputSchema: { json: schema } } }] };
    const { stream } = await client.send(
      new ConverseStreamCommand({ modelId: "anthropic.claude", messages, toolConfig }),
    );
    const events = [];
    for await (const event of stream) events.push(event);
    const all = (kind) => events.flatMap((event) => event[kind] ?? []);
    const deltas = all("contentBlockDelta");
    const calls = all("contentBlockStart").map(({ start, contentBlockIndex }) => {
      const own = deltas.filter((event) => event.contentBlockIndex === contentBlockIndex);
      return { ...start.toolUse, input: JSON.parse(joined(own, ({ delta }) => delta.toolUse.input)) };
    });
    const text = joined(deltas, ({ delta }) => delta.text);
    const reasoning = joined(deltas, ({ delta }) => delta.reasoningContent?.text);
    const reasoningText = {
      text: reasoning,
      signature: joined(deltas, ({ delta }) => delta.reasoningContent?.signature),
    };
    const content = [{ reasoningContent: { reasoningText } }, { text }, ...calls.map((toolUse) => ({ toolUse }))];
    const results = calls.map(({ toolUseId }) => ({ toolResult: { toolUseId, content: [{ text: "x" }] } }));
    const [{ usage }] = all("metadata");
    return {
      reasoning,
      text,
      calls: calls.map((call) => [call.name, call.input]),
      isCut: all("messageStop")[0].stopReason === "max_tokens",
      tokens: [usage.inputTokens + usage.cacheReadInputTokens, usage.cacheReadInputTokens, usage.outputTokens],
      next: [...messages, { role: "assistant", content }, { role: "user", content: results }],
    };
  },
});
